#include "proxy/taints/change_counter.hpp"

#include <climits>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace postern {
namespace {

constexpr std::chrono::seconds lock_timeout{10};

[[noreturn]] void fail(int error, std::string_view what, const std::filesystem::path& file) {
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", what, file.string()));
}

}  // namespace

ChangeCounter::ChangeCounter(std::filesystem::path file)
    : file_(std::move(file)), descriptor_(open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
  if (!descriptor_) fail(errno, "open", file_);
  // On a full disk, a write to a page without a block would end the process.
  if (const int error = posix_fallocate(descriptor_.get(), 0, sizeof *word_); error != 0)
    fail(error, "write", file_);
  void* page =
      mmap(nullptr, sizeof *word_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_.get(), 0);
  if (page == MAP_FAILED) fail(errno, "map", file_);
  word_ = static_cast<std::uint32_t*>(page);
}

ChangeCounter::~ChangeCounter() {
  // A child that was forked meanwhile would keep the lock.
  flock(descriptor_.get(), LOCK_UN);
  munmap(word_, sizeof *word_);
}

void ChangeCounter::increment() {
  ++std::atomic_ref(*word_);
  syscall(SYS_futex, word_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void ChangeCounter::wait(std::uint32_t seen, std::chrono::seconds timeout) const {
  const timespec limit{.tv_sec = timeout.count()};
  syscall(SYS_futex, word_, FUTEX_WAIT, seen, &limit, nullptr, 0);
}

bool ChangeCounter::is_orphaned() const {
  struct stat status{};
  return fstat(descriptor_.get(), &status) == 0 && status.st_nlink == 0;
}

void ChangeCounter::lock() {
  const auto deadline = std::chrono::steady_clock::now() + lock_timeout;
  while (flock(descriptor_.get(), LOCK_EX | LOCK_NB) != 0) {
    const int error = errno;
    if (error != EWOULDBLOCK || std::chrono::steady_clock::now() > deadline)
      fail(error, "lock", file_);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace postern
