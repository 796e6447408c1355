#include "config/edited_file.hpp"

#include <array>
#include <cstdio>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& file, std::string_view why) {
  throw std::runtime_error(fmt::format("{} was not written: {}", file.string(), why));
}

constexpr std::string_view has_changed = "it has changed meanwhile, so run the command again";

bool copy_access(const fs::path& file, const Descriptor& draft) {
  constexpr const char* acl_name = "system.posix_acl_access";
  std::array<char, 4096> acl;
  const ssize_t acl_size = getxattr(file.c_str(), acl_name, acl.data(), acl.size());
  struct stat old{};
  return stat(file.c_str(), &old) == 0 && fchown(draft.get(), old.st_uid, old.st_gid) == 0 &&
         fchmod(draft.get(), old.st_mode & ALLPERMS) == 0 &&
         (acl_size <= 0 || fsetxattr(draft.get(), acl_name, acl.data(), acl_size, 0) == 0);
}

bool exchange(const fs::path& one, const fs::path& other) {
  return renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE) == 0;
}

// Gives the reason for a failure. An editor takes no lock, so what was replaced is looked at after
// the exchange, and put back if it is not what was read.
std::string swap_in(const fs::path& draft, const fs::path& file, const std::string& expected) {
  if (!exchange(draft, file)) {
    const bool is_unsupported = errno == EINVAL || errno == ENOSYS;
    return is_unsupported && rename(draft.c_str(), file.c_str()) == 0 ? "" : error_text();
  }
  if (read_whole(draft) == expected) return "";
  exchange(draft, file);
  return std::string(has_changed);
}

}  // namespace

EditedFile::EditedFile(fs::path path) : path_(std::move(path)) {
  // A pipe can be read only once. The bytes are read first, so that no change goes unnoticed.
  std::error_code no_size;
  if (fs::file_size(path_, no_size) <= YamlDocument::max_file_bytes)
    bytes_ = read_whole(path_).value_or("");
  Diagnostics diagnostics;
  auto text = read_text_file(path_, YamlDocument::max_file_bytes, diagnostics);
  if (!text) throw std::runtime_error(diagnostics.sorted().front().text());
  text_ = std::move(*text);
}

void EditedFile::require_replaceable() const {
  if (access(path_.c_str(), W_OK) != 0) cannot_write(path_, error_text());
  if (!fs::is_regular_file(path_)) cannot_write(path_, "it is not a regular file");
  if (read_whole(path_) != bytes_) cannot_write(path_, has_changed);
}

void EditedFile::replace(const std::string& text) const {
  require_replaceable();
  const fs::path file = fs::canonical(path_);
  // Commands that write at the same time take turns.
  const Descriptor folder(open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) flock(folder.get(), LOCK_EX);
  require_replaceable();

  const std::string bytes =
      bytes_.starts_with(byte_order_mark) ? std::string(byte_order_mark) + text : text;
  std::string_view rest = bytes;
  std::string name = file.parent_path() / ".postern-draft-XXXXXX";
  Descriptor draft(mkostemp(name.data(), O_CLOEXEC));
  if (!draft) cannot_write(path_, error_text());
  const bool is_whole =
      write_all(draft.get(), rest) && copy_access(file, draft) && fsync(draft.get()) == 0;
  std::string failure = is_whole ? "" : error_text();
  draft = Descriptor();
  if (is_whole) failure = swap_in(name, file, bytes_);
  unlink(name.c_str());
  if (!failure.empty()) cannot_write(path_, failure);
  if (folder) fsync(folder.get());
}

}  // namespace postern
