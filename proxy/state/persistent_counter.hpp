// A counter in a mapped file. It outlives the process, however that ends, and processes that share
// the file never draw the same number.
#pragma once

#include <cstdint>
#include <filesystem>

namespace postern {

class PersistentCounter {
 public:
  // A new file starts at a random number. So does a counter whose file cannot be written, which
  // lasts only as long as the process, and logs a warning.
  explicit PersistentCounter(const std::filesystem::path& file);
  PersistentCounter(const PersistentCounter&) = delete;
  PersistentCounter& operator=(const PersistentCounter&) = delete;
  ~PersistentCounter();

  std::uint32_t next(std::uint32_t step = 1);

 private:
  std::uint32_t unsaved_;
  std::uint32_t* value_ = &unsaved_;
};

}  // namespace postern
