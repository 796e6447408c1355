// One place in a YAML document, read as a type. What does not fit is reported under the field's
// name and position, and reads as absent.
#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/yaml.hpp"
#include "policy/glob.hpp"

namespace postern {

class Field {
 public:
  using Keys = std::span<const std::string_view>;
  template <class T>
  using Keywords = std::initializer_list<std::pair<std::string_view, T>>;

  Field(const YamlDocument& document, Diagnostics& diagnostics);

  // False if it is missing, null, or empty text or an empty list.
  explicit operator bool() const;
  bool is_map() const { return node_ != nullptr && node_->kind == YamlNode::Kind::map; }
  bool is_list() const { return node_ != nullptr && node_->kind == YamlNode::Kind::list; }
  // The key that it stands under.
  std::string_view key() const { return key_; }
  Source source() const;
  // Equal for equal content, wherever it stands. 0 if it is missing.
  std::size_t fingerprint() const;

  void error(std::string_view message) const;
  void warn(std::string_view message) const;
  // See Diagnostics::flaw.
  void flaw(std::string_view message) const;
  // Rises with each error, anywhere. It lets a reader skip checks that would only echo one.
  std::size_t error_count() const { return diagnostics_->errors(); }

  // Checks that this is a mapping with none but these keys.
  void expect_keys(Keys keys) const;
  void expect_keys(std::initializer_list<std::string_view> keys) const {
    expect_keys(Keys(keys.begin(), keys.size()));
  }
  Field operator[](std::string_view key) const;
  std::vector<Field> members() const;
  std::vector<Field> items() const;
  // A list, or a single value that stands for a list of one.
  std::vector<Field> one_or_more() const;

  std::optional<std::string> text() const;
  std::optional<std::string> required_text() const;
  std::optional<bool> boolean() const;
  std::optional<std::int64_t> integer(std::int64_t least, std::int64_t most) const;
  // A whole number above zero, times one of these units.
  std::optional<std::uint64_t> quantity(Keywords<std::uint64_t> units,
                                        std::string_view example) const;
  // 512, 64KiB, 4MiB or 1GiB, in bytes.
  std::optional<std::size_t> size() const;
  // 250ms, 30s, 10m, 24h or 7d.
  std::optional<std::chrono::milliseconds> duration() const;
  // Relative to the file that it stands in.
  std::optional<std::filesystem::path> path() const;
  std::optional<Glob> glob(Separator separator) const;
  // For a pattern that was made from this field's text.
  std::optional<Glob> glob(std::string_view pattern, Separator separator) const;
  // A glob, or {any: [globs]}. It must be present.
  Matcher matcher(Separator separator) const;

  // One of the given words, in any letter case.
  template <class T>
  std::optional<T> keyword(Keywords<T> choices) const {
    std::vector<std::string_view> words;
    for (const auto& choice : choices) words.push_back(choice.first);
    const auto index = word_index(words);
    return index ? std::optional(std::data(choices)[*index].second) : std::nullopt;
  }

 private:
  Field child(const YamlNode* node, const YamlNode* place, std::string name,
              std::string_view key) const;
  bool expect(YamlNode::Kind kind, std::string_view what) const;
  std::optional<std::size_t> word_index(Keys words) const;

  const YamlDocument* document_;
  Diagnostics* diagnostics_;
  const YamlNode* node_;   // Null if the key is missing.
  const YamlNode* place_;  // What a message points at.
  std::string name_;
  std::string_view key_;
};

}  // namespace postern
