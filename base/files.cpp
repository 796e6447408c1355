#include "base/files.hpp"

#include <fstream>
#include <iterator>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"

namespace postern {

namespace fs = std::filesystem;

std::optional<std::string> read_whole(const fs::path& file) {
  std::ifstream stream(file);
  if (!stream) return std::nullopt;
  return std::string(std::istreambuf_iterator<char>(stream), {});
}

bool write_all(int descriptor, std::string_view& bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd room{descriptor, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

void write_atomically(const fs::path& file, std::string_view content, fs::perms mode) {
  std::string name = file.string() + ".draft-XXXXXX";
  const Descriptor draft(mkostemp(name.data(), O_CLOEXEC));
  if (draft && write_all(draft.get(), content) &&
      fchmod(draft.get(), static_cast<mode_t>(mode)) == 0 && fsync(draft.get()) == 0 &&
      rename(name.c_str(), file.c_str()) == 0) {
    return;
  }
  const int error = errno;
  if (draft) unlink(name.c_str());
  throw std::system_error(error, std::generic_category(), "cannot write " + file.string());
}

void remove_drafts_of(const fs::path& file) {
  const std::string prefix = file.filename().string() + ".draft-";
  std::error_code harmless;
  for (const auto& entry : fs::directory_iterator(file.parent_path(), harmless)) {
    if (entry.path().filename().string().starts_with(prefix)) fs::remove(entry, harmless);
  }
}

}  // namespace postern
