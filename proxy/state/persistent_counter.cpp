#include "proxy/state/persistent_counter.hpp"

#include <atomic>
#include <random>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include "base/descriptor.hpp"
#include "base/log.hpp"

namespace postern {

PersistentCounter::PersistentCounter(const std::filesystem::path& file)
    : unsaved_(std::random_device()()) {
  constexpr off_t size = sizeof unsaved_;
  std::error_code open_will_tell;
  std::filesystem::create_directories(file.parent_path(), open_will_tell);
  const Descriptor opened(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  const bool has_value = opened && (lseek(opened.get(), 0, SEEK_END) >= size ||
                                    pwrite(opened.get(), &unsaved_, size, 0) == size);
  void* mapped = has_value
                     ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, opened.get(), 0)
                     : MAP_FAILED;
  if (mapped != MAP_FAILED) {
    value_ = static_cast<std::uint32_t*>(mapped);
  } else {
    log_warning(fmt::format("cannot write {} ({}), so each start counts from a random number",
                            file.string(), error_text()));
  }
}

PersistentCounter::~PersistentCounter() {
  if (value_ != &unsaved_) munmap(value_, sizeof *value_);
}

std::uint32_t PersistentCounter::next(std::uint32_t step) {
  return std::atomic_ref(*value_).fetch_add(step);
}

}  // namespace postern
