// Reading and writing whole texts. All of these block.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace postern {

// Whether `path` is `folder`, or lies under it. Both must be normal.
constexpr bool is_within(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) &&
         (folder == "/" || path.size() == folder.size() || path[folder.size()] == '/');
}

// For postern's own files. Those that people write go through read_text_file, which has a limit.
std::optional<std::string> read_whole(const std::filesystem::path& file);

// Removes from `bytes` what was written. After a failure, errno says why.
bool write_all(int descriptor, std::string_view& bytes);

// After a crash the file is either as it was, or whole. Throws std::system_error.
void write_atomically(const std::filesystem::path& file, std::string_view content,
                      std::filesystem::perms mode);
// Removes what kills in the middle of that have left. Nobody may be writing the file meanwhile.
void remove_drafts_of(const std::filesystem::path& file);

}  // namespace postern
