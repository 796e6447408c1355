#include "sandbox/project/checkpoint/access.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "sandbox/native/paths.hpp"

namespace postern::checkpoint {

BorrowedRights::~BorrowedRights() {
  for (; !modes_.empty(); modes_.pop_back()) set_mode(modes_.back().first, modes_.back().second);
}

void BorrowedRights::add(const std::string& path, unsigned rights) {
  const Descriptor file(confine::open_without_links(path, O_PATH));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid()) return;
  const unsigned mode = status.st_mode & ALLPERMS;
  if ((mode & rights) != rights && set_mode(path, mode | rights)) modes_.emplace_back(path, mode);
}

Descriptor open_parent(std::string_view path) {
  return Descriptor(
      confine::open_without_links(path.substr(0, path.rfind('/') + 1), O_PATH | O_DIRECTORY));
}

bool set_mode(const std::string& path, unsigned mode) {
  const Descriptor file(confine::open_without_links(path, O_PATH));
  // fchmod does not take a descriptor of this sort.
  return file && chmod(("/proc/self/fd/" + std::to_string(file.get())).c_str(), mode) == 0;
}

}  // namespace postern::checkpoint
