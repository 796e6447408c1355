#include "proxy/state/approval_folder.hpp"

#include <chrono>
#include <stdexcept>

#include <fcntl.h>
#include <fmt/core.h>

#include "base/files.hpp"
#include "filters/credentials/sigv4.hpp"
#include "sandbox/project/project.hpp"

namespace postern::approvals {
namespace {

namespace fs = std::filesystem;

// Two changes within so long may leave a folder with the same time.
constexpr std::chrono::seconds time_granularity{2};

fs::path root_in(const fs::path& state_dir) { return state_dir / "approvals/v1"; }

Descriptor open_folder(const fs::path& folder) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// Each account has a byte.
struct flock range_of(std::string_view account, short type) {
  struct flock range{};
  range.l_type = type;
  if (account.empty()) return range;
  range.l_start = std::stoll(sigv4::sha256_hex(account).substr(0, 15), nullptr, 16);
  range.l_len = 1;
  return range;
}

}  // namespace

Folder Folder::of(const fs::path& state_dir, std::string_view account) {
  return Folder(root_in(state_dir) / sigv4::sha256_hex(account).substr(0, 32));
}

std::vector<Folder> Folder::all_in(const fs::path& state_dir) {
  std::vector<Folder> folders;
  std::error_code none;
  for (const auto& entry : fs::directory_iterator(root_in(state_dir), none))
    folders.emplace_back(entry.path());
  return folders;
}

fs::path Folder::file(std::string_view id, std::string_view type) const {
  return path_ / fmt::format("{}{}", id, type);
}

std::optional<std::set<std::string>> Folder::names_if_changed() {
  std::error_code error;
  const auto changed = fs::last_write_time(path_, error);
  if (changed == listed_at_) return std::nullopt;
  const bool is_missing = error == std::errc::no_such_file_or_directory;
  const bool is_settled =
      is_missing || fs::file_time_type::clock::now() > changed + time_granularity;
  std::set<std::string> names;
  if (!is_missing) {
    for (fs::directory_iterator entry(path_, error); !error && entry != fs::directory_iterator();
         entry.increment(error))
      names.insert(entry->path().filename());
    if (error) return std::nullopt;
  }
  listed_at_ = is_settled ? std::optional(changed) : std::nullopt;
  return names;
}

bool Folder::has(std::string_view id, std::string_view type) const {
  return access(file(id, type).c_str(), F_OK) == 0;
}

std::optional<std::string> Folder::read(std::string_view id, std::string_view type) const {
  return read_whole(file(id, type));
}

void Folder::write(std::string_view id, std::string_view type, std::string_view text) const {
  make_private_folder(path_);
  write_atomically(file(id, type), text, fs::perms::owner_read | fs::perms::owner_write);
}

bool Folder::rename(std::string_view id, std::string_view from, std::string_view to) const {
  return ::rename(file(id, from).c_str(), file(id, to).c_str()) == 0;
}

bool Folder::remove(std::string_view id, std::string_view type) const {
  return unlink(file(id, type).c_str()) == 0;
}

Descriptor watch(const fs::path& state_dir, std::string_view account) {
  make_private_folder(state_dir);
  Descriptor folder = open_folder(state_dir);
  const struct flock range = range_of(account, F_RDLCK);
  if (folder && fcntl(folder.get(), F_OFD_SETLK, &range) == 0) return folder;
  throw std::runtime_error(fmt::format("cannot lock {}: {}", state_dir.string(), error_text()));
}

bool is_watched(const fs::path& state_dir, std::string_view account) {
  const Descriptor folder = open_folder(state_dir);
  struct flock range = range_of(account, F_WRLCK);
  return folder && fcntl(folder.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace postern::approvals
