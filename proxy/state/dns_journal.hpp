// The DNS answers that one server leaves to the next: lines in a file in memory, which both have
// open. The old one adds a line before it sends that answer, so the new one can always find it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace postern {

class DnsJournal {
 public:
  // An empty one. Throws std::system_error.
  DnsJournal();
  explicit DnsJournal(Descriptor inherited) : file_(std::move(inherited)) {}

  const Descriptor& descriptor() const { return file_; }
  void append(std::string_view lines) const;
  // The whole lines that have not been read yet.
  std::string read_new();
  // Frees the memory of those that have.
  void discard_read() const;

 private:
  Descriptor file_;
  std::int64_t offset_ = 0;
};

}  // namespace postern
