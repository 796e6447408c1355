#include "config/changes.hpp"

#include <tuple>

#include <boost/container_hash/hash.hpp>
#include <fmt/core.h>

namespace postern {
namespace {

// Each part of a snapshot by its name, with what tells its versions apart.
using Parts = std::map<std::string, std::size_t>;

std::size_t digest_of_ceilings(const Workload& workload) {
  std::size_t digest = 0;
  for (const auto& ceiling : workload.ceilings) {
    boost::hash_combine(digest, ceiling->taints());
    for (const Entry& entry : ceiling->entries())
      boost::hash_combine(digest, std::tie(entry.key, entry.fingerprint));
    for (const Middleware& stage : ceiling->middlewares())
      boost::hash_combine(digest, std::tie(stage.key, stage.fingerprint));
  }
  return digest;
}

Parts parts_of(const Snapshot& snapshot) {
  Parts parts;
  for (const auto& [key, fingerprint] : snapshot.settings.fingerprints)
    parts["the key " + key] = fingerprint;
  for (const Workload& workload : snapshot.workloads) {
    const auto where = workload.name == "default" ? "" : " of the workload " + workload.name;
    for (const Entry& entry : workload.policy->entries())
      parts["the entry " + entry.key + where] = entry.fingerprint;
    for (const Middleware& stage : workload.policy->middlewares())
      parts["the middleware " + stage.key + where] = stage.fingerprint;
    if (const auto& taints = workload.policy->taints(); !taints.empty())
      parts["the starting taints" + where] = boost::hash_value(taints);
    if (!workload.ceilings.empty()) parts["the ceiling" + where] = digest_of_ceilings(workload);
  }
  return parts;
}

}  // namespace

std::string policy_version_of(const Snapshot& snapshot) {
  std::size_t digest = 0;
  for (const auto& [key, fingerprint] : snapshot.settings.fingerprints) {
    if (key == "workloads" || key == "credentials" || key == "inference" || key == "quotas" ||
        key == "authorizers" || key.starts_with("routes of "))
      boost::hash_combine(digest, fingerprint);
  }
  for (const Workload& workload : snapshot.workloads) {
    boost::hash_combine(digest, std::tie(workload.name, workload.learn));
    for (const Entry& entry : workload.policy->entries())
      boost::hash_combine(digest, std::tie(entry.key, entry.fingerprint));
    for (const Middleware& stage : workload.policy->middlewares())
      boost::hash_combine(digest, std::tie(stage.key, stage.fingerprint));
    for (const std::string& taint : workload.policy->taints()) boost::hash_combine(digest, taint);
    if (!workload.ceilings.empty()) boost::hash_combine(digest, digest_of_ceilings(workload));
  }
  return fmt::format("{:016x}", digest);
}

std::vector<std::string> describe_changes(const Snapshot& before, const Snapshot& after) {
  const Parts old_parts = parts_of(before);
  const Parts new_parts = parts_of(after);
  std::vector<std::string> lines;
  for (const auto& [name, fingerprint] : new_parts) {
    const auto old = old_parts.find(name);
    if (old == old_parts.end()) lines.push_back("added " + name);
    if (old != old_parts.end() && old->second != fingerprint) lines.push_back("changed " + name);
  }
  for (const auto& [name, fingerprint] : old_parts) {
    if (!new_parts.contains(name)) lines.push_back("removed " + name);
  }
  for (const auto& key : after.settings.awaiting_restart)
    lines.push_back(fmt::format("not applied: the key {} needs a restart", key));
  return lines;
}

}  // namespace postern
