// Adds to a YAML text and leaves the rest as it was: comments, style, line ends, byte order mark.
// What cannot be edited in place, such as an alias, throws std::runtime_error. Load the result
// before saving it: nothing here knows what the keys mean.
#pragma once

#include <map>

#include "config/yaml.hpp"

namespace postern {

// Text as a scalar that can only mean itself, in block and in flow style.
std::string yaml_scalar(std::string_view text);

// Null if `map` has no such key.
const YamlNode::Member* member_of(const YamlNode& map, std::string_view key);

// Keys from the root down. Mappings that are missing on the way are made.
using YamlPath = std::vector<std::string_view>;

// `members` are whole lines in block style, not indented, whose keys the mapping does not have.
std::string with_yaml_members(const std::string& text, const YamlPath& map,
                              const std::string& members);
// Each item is one line in flow style. A single value that stands for a list becomes one.
std::string with_yaml_items(const std::string& text, const YamlPath& list,
                            const std::vector<std::string>& items);

// Several edits of one text, at nodes of its tree.
class YamlEditor {
 public:
  explicit YamlEditor(std::string_view text);

  const YamlNode& root() const { return *document_->root; }
  const YamlNode* map_at(const Source& source) const;

  // To the mapping under this key, or with null to the root.
  void add_members(const YamlNode::Member* map, const std::string& members);
  void add_items(const YamlNode::Member& list, const std::vector<std::string>& items);
  // `member` is "key: value" on one line.
  void prepend_member(const YamlNode& map, const std::string& member);
  // The value of `old` is a scalar.
  void replace(const YamlNode::Member& old, const std::string& member);

  std::string result() &&;

 private:
  struct Edit {
    std::size_t removed;
    std::string added;
  };

  std::size_t offset_of(const YamlNode& node) const;
  bool is_flow(const YamlNode& node) const;
  bool is_in_flow(const YamlNode& key) const;
  std::size_t end_of_scalar(const YamlNode& node, bool in_flow) const;
  std::size_t end_of_block(const YamlNode::Member& member) const;
  void require_own_value(const YamlNode::Member& member) const;
  void set_empty_value(const YamlNode::Member& member, const std::string& value);
  void insert(std::size_t offset, std::string added, std::size_t removed = 0);

  bool has_byte_order_mark_;
  std::string_view line_end_;
  std::string text_;
  std::unique_ptr<YamlDocument> document_;
  std::vector<std::size_t> line_starts_;
  std::multimap<std::size_t, Edit, std::greater<>> edits_;
};

}  // namespace postern
