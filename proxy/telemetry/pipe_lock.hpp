// Two servers write one audit log while the second takes over. A file takes each appended batch
// whole, but a pipe or a socket does not.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

namespace postern {

// Keeps other processes from writing to a pipe or a socket. It blocks. The lock is a process's, so
// it also works between two that have inherited one descriptor.
class PipeLock {
 public:
  explicit PipeLock(int descriptor) : descriptor_(descriptor) {
    struct stat facts{};
    is_needed_ =
        fstat(descriptor, &facts) == 0 && (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode));
    set(F_WRLCK);
  }
  PipeLock(const PipeLock&) = delete;
  PipeLock& operator=(const PipeLock&) = delete;
  ~PipeLock() { set(F_UNLCK); }

 private:
  void set(short type) const {
    struct flock whole{.l_type = type, .l_whence = SEEK_SET};
    if (is_needed_) fcntl(descriptor_, F_SETLKW, &whole);
  }

  int descriptor_;
  bool is_needed_ = false;
};

}  // namespace postern
