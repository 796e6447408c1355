// The hook's reports, from when they are read until their connection is accepted.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "proxy/identity/bpf/report.h"
#include "proxy/identity/identifier.hpp"
#include "proxy/identity/process_info.hpp"

namespace postern {

// From the SYN that the accepted socket has saved. A SYN cookie leaves none.
std::optional<ConnectionKey> key_of(const Flow& flow);
ProcessInfo read_report(std::string_view report);

// Most are about connections that never come to postern, so two generations are kept, and the older
// is dropped whole. Not thread-safe.
class Reports {
 public:
  void add(std::string_view report);
  std::optional<std::string> take(const ConnectionKey& key);

 private:
  struct Hash {
    std::size_t operator()(const ConnectionKey& key) const { return key.first_sequence_number; }
  };
  struct Equal {
    bool operator()(const ConnectionKey& a, const ConnectionKey& b) const;
  };
  using Generation = std::unordered_map<ConnectionKey, std::string, Hash, Equal>;

  Generation newer_;
  Generation older_;
  std::size_t newer_bytes_ = 0;
  Deadline newer_until_;
};

}  // namespace postern
