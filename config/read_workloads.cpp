#include "config/read_workloads.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/networks.hpp"
#include "config/quota.hpp"
#include "config/read_credentials.hpp"
#include "config/read_inference.hpp"

namespace postern {
namespace {

constexpr std::size_t max_name_length = 63;

// The workload that lists each range.
using Owners = std::map<IpRange, std::string>;

void check_name(const Field& field) {
  const auto name = field.key();
  if (name.empty() || name.size() > max_name_length || !is_alnum_or(name, "-_.")) {
    field.error(fmt::format("a workload's name has up to {} letters, digits, '-', '_' and '.'",
                            max_name_length));
  } else if (name == "unknown") {
    field.error("the name 'unknown' stands for sources that fit no workload; choose another");
  }
}

std::vector<IpRange> read_sources(const Field& field, const std::string& name, Owners& owners) {
  std::vector<IpRange> sources;
  for (const auto& item : field.one_or_more()) {
    const auto text = item.required_text();
    if (!text) continue;
    const auto range = IpRange::parse(*text);
    if (!range) {
      item.error(fmt::format("expected an address or a range, such as 172.30.1.0/24, not '{:.60}'",
                             *text));
    } else if (const auto& owner = owners.try_emplace(*range, name).first->second; owner != name) {
      item.error(fmt::format("{} already belongs to the workload '{}'", range->text(), owner));
    } else {
      sources.push_back(*range);
    }
  }
  return sources;
}

std::string read_network(const Field& field) {
  const auto name = field.required_text();
  if (const auto fault = name ? fault_in_network_name(*name) : std::nullopt) field.error(*fault);
  return name.value_or("");
}

// `policy: []` allows nothing, and must not be taken for a missing key, which inherits.
std::optional<std::vector<std::filesystem::path>> read_policy_files(const Field& field) {
  if (field.key().empty()) return std::nullopt;
  std::vector<std::filesystem::path> files;
  for (const auto& item : field.one_or_more()) {
    if (item.required_text()) files.push_back(item.path().value_or(""));
  }
  return files;
}

WorkloadSettings read_workload(const Field& field, bool learn, Owners& owners) {
  check_name(field);
  field.expect_keys({"sources", "network", "policy", "credentials", "routes", "learn", "quotas",
                     "budget", "ceiling"});
  WorkloadSettings workload{.name = std::string(field.key())};
  if (!field["sources"] && !field["network"])
    field.error("it needs `sources`, the addresses that it connects from, or a `network`");
  if (field["network"]) workload.network = read_network(field["network"]);
  workload.sources = read_sources(field["sources"], workload.name, owners);
  workload.learn = field["learn"].boolean().value_or(learn);
  workload.policy_files = read_policy_files(field["policy"]);
  if (auto files = read_policy_files(field["ceiling"])) workload.ceiling_files = std::move(*files);
  for (const auto& item : field["routes"].one_or_more()) {
    if (const auto name = item.required_text()) workload.routes.emplace(*name, item.source());
  }
  workload.quotas = read_quotas(field["quotas"]);
  if (const auto budget = read_budget(field["budget"]))
    workload.budget = std::make_shared<const Budget>(*budget);
  if (workload.budget && workload.routes.empty())
    field["budget"].warn("it has no effect, because the workload has no `routes`");
  return workload;
}

}  // namespace

void read_networks(const Field& field, Settings& settings) {
  settings.networks.clear();
  for (const auto& item : field.one_or_more()) settings.networks.push_back(read_network(item));
}

void read_workloads(const Field& field, Settings& settings) {
  Owners owners;
  std::map<std::string, std::string> networks;
  const Grants listed = grant_all(settings);
  for (const auto& member : field.members()) {
    WorkloadSettings workload = read_workload(member, settings.learn, owners);
    workload.credentials = read_grants(member["credentials"], listed);
    const auto [other, is_first] = networks.try_emplace(workload.network, workload.name);
    if (!workload.network.empty() && !is_first)
      member["network"].error(
          fmt::format("it already belongs to the workload '{}'", other->second));
    settings.workloads.push_back(std::move(workload));
  }
  if (field.is_map() && settings.workloads.empty())
    field.error("name at least one workload, or remove the key");
}

}  // namespace postern
