// A counter in a file that processes map into memory. Reading it is one load, so a process can
// look at it for every piece that it relays.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>

#include "base/descriptor.hpp"

namespace postern {

class ChangeCounter {
 public:
  // Makes the file if it is missing. Throws std::system_error.
  explicit ChangeCounter(std::filesystem::path file);
  ChangeCounter(const ChangeCounter&) = delete;
  ChangeCounter& operator=(const ChangeCounter&) = delete;
  ~ChangeCounter();

  std::uint32_t value() const { return std::atomic_ref(*word_).load(); }
  // It wakes those that wait, in every process.
  void increment();
  // Returns when the value is another, or sooner.
  void wait(std::uint32_t seen, std::chrono::seconds timeout) const;
  // The file was removed, so a process that starts now would have another counter.
  bool is_orphaned() const;
  // Excludes every other ChangeCounter of the file, for as long as this lives. Throws
  // std::system_error if one keeps its lock for too long.
  void lock();

 private:
  std::filesystem::path file_;
  Descriptor descriptor_;
  std::uint32_t* word_ = nullptr;
};

}  // namespace postern
