// The new server's side of a take-over.
#pragma once

#include <cstdint>
#include <filesystem>

#include "base/named_descriptors.hpp"
#include "proxy/net/task.hpp"

namespace postern::takeover {

class Inheritance {
 public:
  enum class When : std::uint8_t { always, if_stopping };

  // Asks the server of this state folder for its descriptors, and blocks. It is empty if there is
  // no such server. With `always`, a server that does not give them is a std::runtime_error.
  static Inheritance ask(const std::filesystem::path& state_dir, When when);

  explicit operator bool() const { return static_cast<bool>(link_); }
  // Once nothing can fail any more: has the old server stop accepting. Gives the number of earlier
  // servers that will now follow this one.
  Task<std::size_t> complete();

  NamedDescriptors descriptors;

 private:
  Descriptor link_;
};

}  // namespace postern::takeover
