// A YAML document together with its text, so that a part of one can be copied into another.
#pragma once

#include <string>

#include "config/yaml.hpp"

namespace postern {

// On one line, with a mapping's keys in order. Equal for equal content.
std::string flow_text(const YamlNode& node);

class YamlText {
 public:
  using Child = YamlNode::Member;  // The root and a list's item have no key.

  // Throws std::runtime_error, under this name, if it is not YAML.
  YamlText(std::string text, const std::string& name);

  const YamlNode& root() const;
  // The text, with a child of `other` as the last of `parent`.
  std::string with_child(const Child& parent, const YamlText& other, const Child& child) const;

 private:
  std::size_t line_start(std::size_t at) const;
  std::size_t offset_of(const YamlNode& node) const;
  std::size_t content_of(const YamlNode& node) const;
  std::size_t start_of(const Child& child) const;
  std::size_t end_of_block(std::size_t start) const;
  std::size_t end_of_flow(std::size_t start) const;
  std::string lines_of(const Child& child, std::size_t indent) const;

  std::string text_;
  std::unique_ptr<YamlDocument> document_;
};

}  // namespace postern
