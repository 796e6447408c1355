// The taints that a workload has, and what gave it each.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "filters/future.hpp"
#include "policy/refusal.hpp"

namespace postern {

struct Taint {
  std::string name;
  std::string time;  // RFC 3339.
  // The request whose response gave it. All are empty for one that a policy gave from the start.
  std::string request;  // The audit record's id.
  std::string entry;
  std::string binary;
  std::string method;  // Empty for a tunnel, as `path` is.
  std::string host;
  std::uint16_t port = 0;
  std::string path;
  std::set<std::uint16_t> open_ports;  // Those that a person has opened again despite it.

  bool operator==(const Taint&) const = default;
};

// No policy can tolerate this one. It is held while what was saved cannot be read.
constexpr std::string_view unreadable_taints = "(unreadable)";

// As "GET crm.example.test/customers/7, request 1f0c9a3b5d7e2c44". It quotes the workload.
std::string describe_cause(const Taint& taint);

// Of one workload. Any thread may use it.
class Taints {
 public:
  using List = std::shared_ptr<const std::vector<Taint>>;  // By name. Null if there are none.

  virtual List held() const = 0;
  // Done once they are durable, and every process of the workload is bound by them, or else with
  // the reason why not. Null if that is so already.
  virtual Future<std::optional<Refusal>> add(std::vector<Taint> taints) = 0;

 protected:
  ~Taints() = default;
};

}  // namespace postern
