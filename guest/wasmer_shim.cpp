// A library that is loaded into wasmer. That opens every file for writing too, and so could read
// none in a read-only folder. Here it gets such a file for reading, and a later write fails.
#include <cerrno>

#include <linux/fcntl.h>

extern "C" int openat(int folder, const char* path, int flags, ...);

extern "C" int open64(const char* path, int flags, unsigned mode) {
  const int file = openat(AT_FDCWD, path, flags, mode);
  const bool may_only_read = (flags & (O_ACCMODE | O_CREAT | O_TRUNC | O_APPEND)) == O_RDWR;
  if (file >= 0 || !may_only_read || (errno != EROFS && errno != EACCES)) return file;
  return openat(AT_FDCWD, path, flags & ~O_ACCMODE);
}
