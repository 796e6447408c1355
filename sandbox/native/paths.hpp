// Paths on the host, which an earlier sandbox may have tampered with.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sandbox/native/system.hpp"

namespace postern::confine {

// From where a symbolic link lies to what it says.
using Links = std::map<fs::path, fs::path>;

struct Resolved {
  fs::path path;  // It has no link in it.
  Links links;    // Those that were followed on the way.
};

// Nothing if it does not exist, or cannot be reached.
std::optional<Resolved> resolve(const fs::path& path);

bool is_within(const fs::path& path, const fs::path& folder);

bool is_within_any(const fs::path& path, const std::vector<fs::path>& folders);

// Whether it, or a link on its way, lies in one of `folders`.
bool touches_any(const Resolved& found, const std::vector<fs::path>& folders);

// The link on its way that lies in one of `folders`, if it ends outside all of them.
std::optional<fs::path> link_out_of(const std::vector<fs::path>& folders, const Resolved& found);

// None if it is no folder, or cannot be read.
std::vector<fs::directory_entry> entries_of(const fs::path& folder);
// What exists under `folder` and fits a shell's pattern.
std::vector<fs::path> matching(const fs::path& folder, const fs::path& pattern);

// With its parents. It fails if there is a link on the way, and then errno says why.
bool make_folders_without_links(const fs::path& folder);

// Follows no link. Throws std::system_error, also if it exists.
void write_new_file(const fs::path& path, std::string_view text, unsigned mode);

// As open(2), but fails if there is a link on the way.
int open_without_links(const fs::path& path, int flags, unsigned mode = 0);

}  // namespace postern::confine
