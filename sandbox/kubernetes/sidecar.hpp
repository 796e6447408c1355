// What a pod is given. The Kustomize component in deploy/ is generated from the same.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sandbox/kubernetes/members.hpp"

namespace postern::kubernetes {

constexpr std::int64_t sidecar_user = 1337;
constexpr std::int64_t sidecar_group = 61337;
constexpr std::string_view rules_name = "postern-rules";
constexpr std::string_view sidecar_name = "postern";
constexpr std::string_view trust_volume = "postern-trust";
constexpr std::string_view ca_secret = "postern-ca";
constexpr std::string_view credentials_secret = "postern-credentials";

struct InjectionSettings {
  std::string image = "postern";
  std::int64_t default_user = 1000;  // For containers that name none.
  std::uint64_t await_scrape_seconds = 25;
  std::vector<std::string> secrets;  // For the sidecar alone, beside postern-credentials.
  // False where the namespace has none of postern's ConfigMaps. Everything is then denied.
  bool has_files = true;
};

bool is_posterns_container(std::string_view name);
bool is_posterns_volume(std::string_view name);

// These two come ahead of the pod's own init containers.
Json rules_container(const InjectionSettings& injection);
Json sidecar_container(const InjectionSettings& injection);
boost::json::array sidecar_volumes(const InjectionSettings& injection);

}  // namespace postern::kubernetes
