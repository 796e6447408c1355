// What the operator gives to one group of sources. docs/reference/workloads.md describes each key.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "policy/address.hpp"
#include "policy/model.hpp"

namespace postern {

struct Budget;
struct Credential;
struct Quota;

// A workload's credentials, by the names that it knows them by.
using Grants = std::map<std::string, std::shared_ptr<const Credential>, std::less<>>;

struct WorkloadSettings {
  enum class Kind : std::uint8_t {
    listed,     // Under `workloads`. It has only what it is given there.
    only_one,   // There is no `workloads` key, so it has everything.
    strangers,  // Stands for the sources that fit no workload. It has nothing.
  };

  std::string name;
  Kind kind = Kind::listed;
  std::vector<IpRange> sources;
  std::string network;  // Its subnets are sources too. Empty for none.
  // Without one of its own, it has the top-level policy.
  std::optional<std::vector<std::filesystem::path>> policy_files;
  Grants credentials;
  bool learn = false;
  std::map<std::string, Source> routes;  // Their names, and where each was granted.
  // These hold beside the top-level ones.
  std::vector<std::filesystem::path> ceiling_files;
  std::vector<std::shared_ptr<const Quota>> quotas;
  std::shared_ptr<const Budget> budget;  // Null for that of `inference`.
};

}  // namespace postern
