// A checkpoint lists a worktree and its repository as they were. The contents are in a BlobStore.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace postern::checkpoint {

namespace fs = std::filesystem;

// The letters are stored.
enum class Kind : char {
  file = 'f',
  link = 'l',
  fifo = 'p',
  folder = 'd',
  partial_folder = 'D',  // It grew too large, so only what it held earlier is listed.
  special = 's',         // A socket or a device.
  // Of these, only the name is kept.
  too_large = 'L',
  unreadable = 'U',
  hidden = 'H',
};

struct Entry {
  std::string path;  // Absolute.
  Kind kind = Kind::file;
  std::string content;  // A file's blob id, or a link's target.
  std::int64_t mode = 0;
  std::int64_t user = 0;
  std::int64_t group = 0;
  // While these stay the same, a file is not read again. The times are in nanoseconds.
  std::int64_t size = 0;
  std::int64_t inode = 0;
  std::int64_t mtime = 0;
  std::int64_t ctime = 0;

  bool operator==(const Entry&) const = default;
  bool is_folder() const { return kind == Kind::folder || kind == Kind::partial_folder; }
  bool is_left_out() const {
    return kind == Kind::too_large || kind == Kind::unreadable || kind == Kind::hidden;
  }
};

// Whether a user would see no difference. Null stands for nothing at that path.
bool is_same(const Entry* a, const Entry* b);

std::string_view parent_of(std::string_view path);
std::string_view name_of(std::string_view path);
// Depth first: what is in a folder comes straight after it.
bool comes_before(std::string_view a, std::string_view b);

// What a checkpoint covers.
struct Scope {
  std::string root;          // The top of the worktree, or a folder in no repository.
  std::string git_dir;       // The repository's common folder. Empty without one.
  std::string worktree_dir;  // Where this worktree's HEAD and index are.

  bool operator==(const Scope&) const = default;
  // The rest of a path that lies in a git folder, be it that of a nested repository.
  std::optional<std::string_view> git_part(std::string_view path) const;
  // A loose object, or a file of a pack.
  bool is_object(std::string_view path) const;
  // Relative to the root.
  std::string shown(std::string_view path) const;
};

struct Checkpoint {
  std::vector<Entry> entries;  // Ordered by comes_before.

  const Entry* find(std::string_view path) const;
};

std::string serialize(const Checkpoint& checkpoint);
// Nothing if it is cut short, or of another version.
std::optional<Checkpoint> parse(std::string_view text);

}  // namespace postern::checkpoint
