// A stream of YAML or JSON documents, as nodes that know where they stand in the text.
#pragma once

#include <cstdint>
#include <deque>
#include <stdexcept>
#include <string>
#include <vector>

#include "sandbox/kubernetes/members.hpp"

namespace postern::kubernetes {

struct ManifestError : std::runtime_error {
  ManifestError(std::size_t place, const std::string& message)
      : std::runtime_error(message), offset(place) {}
  std::size_t offset;
};

struct Node {
  enum class Kind : std::uint8_t { null, string, plain, alias, list, map };

  Kind kind = Kind::null;
  std::size_t lead = 0;   // Where the token before it ends, or its own anchor or tag.
  std::size_t start = 0;  // With its anchor and tag.
  std::size_t begin = 0;  // Without them.
  std::size_t end = 0;
  bool is_flow = false;
  bool has_anchor = false;
  std::size_t weight = 1;  // Its values and levels, with aliases written out.
  std::size_t height = 1;
  std::string text;
  const Node* target = nullptr;       // Of an alias.
  std::vector<const Node*> children;  // A map's are its keys and values in turn.

  const Node& resolved() const { return target == nullptr ? *this : *target; }
  bool is_merge_key() const { return kind == Kind::plain && text == "<<"; }
};

struct ManifestTree {
  std::deque<Node> nodes;
  std::vector<const Node*> documents;  // Without the empty ones.
};

// `text` is UTF-8 without a byte order mark. Throws ManifestError.
ManifestTree parse_manifests(std::string_view text);

// YAML lets a mapping's own keys win over merged ones. kubectl lets the later one win.
enum class Merging : std::uint8_t { own_keys_win, later_wins };

// Plain scalars get the types that kubectl gives them, so that `0x539` is 1337 and `yes` is true.
Json value_of(const Node& node, Merging merging = Merging::own_keys_win);
// What the value of a `<<` key merges, the strongest first.
std::vector<const Node*> merge_sources(const Node& value);
// The offset of what a JSON pointer leads to, or of as much of the way as there is.
std::size_t offset_of(const Node& root, std::string_view pointer);

}  // namespace postern::kubernetes
