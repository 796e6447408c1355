// The operator's configuration, validated. docs/reference/configuration.md describes each key.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/limits.hpp"
#include "config/workload.hpp"
#include "policy/address.hpp"
#include "policy/authority.hpp"
#include "policy/glob.hpp"

namespace postern {

enum class IdentityMode : std::uint8_t { automatic, ebpf, proc, off };

struct ListenSettings {
  std::vector<SocketAddress> explicit_proxy;
  std::vector<SocketAddress> transparent;
  std::vector<SocketAddress> admin;
  std::vector<SocketAddress> dns;
};

struct OwnCa {
  std::filesystem::path cert;
  std::filesystem::path key;
};

struct UpstreamProxy {
  Authority authority;
  std::string authorization;  // The value of Proxy-Authorization, or empty.
};

struct UpstreamSettings {
  std::vector<std::filesystem::path> ca;
  std::optional<UpstreamProxy> proxy;
  Matcher no_proxy;
  // Where a name is dialled instead. Port 0 keeps the request's port.
  std::map<std::string, Authority, std::less<>> hosts;
  std::vector<SocketAddress> resolvers;  // Empty for the system's.
};

struct ApprovalSettings;
struct Authorizer;
struct InferenceSettings;
struct SandboxSettings;
struct StoreSettings;
struct YamlDocument;

struct Settings {
  std::vector<std::filesystem::path> policy;
  std::filesystem::path state_dir;
  ListenSettings listen;
  IdentityMode identity = IdentityMode::automatic;
  std::filesystem::path cgroup;                        // Empty for the root of the tree.
  std::optional<std::vector<std::string>> dns_search;  // None for those of resolv.conf.
  std::vector<std::shared_ptr<const Credential>> credentials;
  std::shared_ptr<const InferenceSettings> inference;  // Null if it is not configured.
  std::shared_ptr<const SandboxSettings> sandbox;      // The same.
  std::string project;                                 // Its folder, under `postern run`.
  std::string run;                                     // Its id, under `postern run`.
  std::string pod;                                     // These two, in a sidecar.
  std::string pod_namespace;
  std::string workload_name = "default";  // Of the only workload, where there is no `workloads`.
  std::vector<std::filesystem::path> ceiling;
  std::shared_ptr<const ApprovalSettings> approvals;  // Null for the defaults.
  std::vector<std::shared_ptr<const Authorizer>> authorizers;
  std::vector<std::shared_ptr<const Quota>> quotas;
  std::shared_ptr<const StoreSettings> store;  // Null for the state folder.
  std::vector<std::string> networks;
  std::vector<WorkloadSettings> workloads;
  std::optional<OwnCa> ca;
  Duration ca_overlap = std::chrono::days(7);
  UpstreamSettings upstream;
  std::string audit_log = "-";
  bool audit_required = false;
  bool watch = true;
  bool learn = false;
  unsigned workers = 0;  // 0 is one for each core.
  Limits limits;

  // For reloads: the file as it was at the start, what each key in force says, and the keys whose
  // new value is not in force.
  std::shared_ptr<const YamlDocument> first_document;
  std::map<std::string, std::size_t> fingerprints;
  std::vector<std::string> awaiting_restart;
};

}  // namespace postern
