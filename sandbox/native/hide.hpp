// `hide`: puts an empty, read-only file or folder in front of each one that matches.
#pragma once

#include <set>

#include "policy/glob.hpp"
#include "sandbox/native/covers.hpp"
#include "sandbox/native/tree_watch.hpp"

namespace postern::confine {

// A pattern with a slash, as a full path in which the leading folders have no link.
struct RootedPattern {
  static std::optional<RootedPattern> of(const std::string& pattern, const fs::path& base);

  fs::path folder;  // All that matches is below it.
  std::string pattern;
};

class Hider {
 public:
  // A pattern with a slash in it is relative to each of `bases`. Any other fits a name.
  Hider(const std::vector<std::string>& patterns, std::vector<fs::path> bases, Covers& covers);

  void visit(const TreeWatch::Entry& entry);
  // Covers again what the host has replaced.
  void check();

  const std::set<fs::path>& hidden() const { return hidden_; }

 private:
  bool fits_name(std::string_view name) const;
  bool fits_path(const fs::path& path) const;
  void hide(const fs::path& path, bool pins_way);
  bool is_in_base(const fs::path& path) const;

  std::vector<Glob> names_;
  std::vector<Glob> paths_;
  std::vector<fs::path> bases_;
  Covers& covers_;
  std::set<fs::path> hidden_;
  std::set<fs::path> pinned_;
};

}  // namespace postern::confine
