// Who opened a connection.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "policy/address.hpp"

namespace postern {

struct Caller {
  enum class Identity : std::uint8_t {
    unknown,  // It could not be found: only entries that list `/**` apply.
    known,
    unchecked,  // Identity is off: `binaries` is ignored.
  };

  Identity identity = Identity::unknown;
  std::string why_unknown;
  std::string binary;
  std::vector<std::string> ancestors;  // Nearest first.
  std::vector<std::string> aliases;    // The policy's paths that are links to any of the above.
  // The SHA-256 of the files behind those paths, where the policy pins them.
  std::vector<std::pair<std::string, std::string>> digests;
  bool meets_every_pin = false;  // For offline decisions, which have no file to read.
  int pid = 0;
  std::string container;
  std::string container_name;
  IpAddress source;

  // For a sentence.
  std::string_view name() const {
    return binary.empty() ? "this caller" : std::string_view(binary);
  }
};

}  // namespace postern
