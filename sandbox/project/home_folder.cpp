#include "sandbox/project/home_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "sandbox/native/paths.hpp"

namespace postern {

namespace fs = std::filesystem;
using confine::must;
using confine::must_open;

HomeFolder::HomeFolder(const fs::path& path)
    : path_(path), top_(must_open(open(path.c_str(), O_PATH | O_CLOEXEC), "open", path)) {}

std::optional<std::string> HomeFolder::read(const fs::path& name) const {
  const Descriptor file(confine::open_without_links(path_ / name, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<std::size_t>(status.st_size) > max_file_bytes)
    return std::nullopt;
  std::string content(status.st_size, '\0');
  content.resize(must(::read(file.get(), content.data(), content.size()), "read", name));
  return content;
}

void HomeFolder::hand_over(const Descriptor& file) const {
  struct stat home{};
  must(fstat(top_.get(), &home), "examine", path_);
  if (home.st_uid != geteuid())
    must(fchownat(file.get(), "", home.st_uid, home.st_gid, AT_EMPTY_PATH), "hand over", path_);
}

Descriptor HomeFolder::make_folders(const fs::path& name) const {
  constexpr int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Descriptor folder = must_open(openat(top_.get(), ".", flags), "open", path_);
  for (const fs::path& part : name) {
    Descriptor next(openat(folder.get(), part.c_str(), flags));
    if (!next) {
      unlinkat(folder.get(), part.c_str(), 0);
      mkdirat(folder.get(), part.c_str(), 0700);
      next = must_open(openat(folder.get(), part.c_str(), flags), "make", name);
      hand_over(next);
    }
    folder = std::move(next);
  }
  return folder;
}

void HomeFolder::write(const fs::path& name, std::string_view content, bool is_program) const {
  if (read(name) == content) return;
  const Descriptor folder = make_folders(name.parent_path());
  const std::string draft = fmt::format(".postern-{}", getpid());
  const std::string last = name.filename();
  unlinkat(folder.get(), draft.c_str(), 0);
  const Descriptor file =
      must_open(openat(folder.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       is_program ? 0700 : 0600),
                "write", name);
  hand_over(file);
  confine::must_write(file, content, name);
  const auto move = [&](const std::string& from, const std::string& to) {
    return renameat(folder.get(), from.c_str(), folder.get(), to.c_str());
  };
  if (move(draft, last) == 0) return;
  if (errno == EISDIR) move(last, last + draft);
  must(move(draft, last), "replace", name);
}

void HomeFolder::remove(const fs::path& name) const {
  const Descriptor folder(
      confine::open_without_links((path_ / name).parent_path(), O_PATH | O_DIRECTORY));
  if (folder) unlinkat(folder.get(), name.filename().c_str(), 0);
}

}  // namespace postern
