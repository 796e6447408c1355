#include "proxy/takeover/rules_message.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/json/write.hpp"
#include "base/log.hpp"
#include "config/networks.hpp"
#include "config/workload_files.hpp"

namespace postern::takeover {
namespace {

using boost::json::array;
using boost::json::object;
using Texts = std::vector<std::shared_ptr<const std::string>>;

// Many workloads may have one file, so its text is sent once, and then named by its number.
class TextTable {
 public:
  object describe(const FileTexts& texts) {
    object files;
    object folders;
    for (const auto& [path, text] : texts.files) {
      const auto [place, is_new] = numbers_.try_emplace(*text, all_.size());
      if (is_new) all_.emplace_back(*text);
      files[path.native()] = place->second;
    }
    for (const auto& [path, members] : texts.folders) {
      array& names = folders[path.native()].emplace_array();
      for (const auto& member : members) names.emplace_back(member.native());
    }
    return {{"files", std::move(files)}, {"folders", std::move(folders)}};
  }
  array& all() { return all_; }

 private:
  std::map<std::string_view, std::size_t> numbers_;
  array all_;
};

FileTexts read_texts(json::Value described, const Texts& table) {
  FileTexts texts;
  for (const auto [path, number] : described["files"].members()) {
    const auto index = static_cast<std::size_t>(number.integer().value_or(-1));
    if (index < table.size()) texts.files[path] = table[index];
  }
  for (const auto [path, names] : described["folders"].members()) {
    auto& members = texts.folders[path];
    for (const json::Value name : names.items()) members.emplace_back(name.text());
  }
  return texts;
}

// Loads each policy once.
class PolicyCache {
 public:
  std::shared_ptr<const Policy> load(const PolicyPaths& paths, const FileTexts& texts) {
    // A stale workload may lack a file that the configuration names.
    const std::pair wanted(paths_among(paths, texts), texts);
    const auto known = std::ranges::find(loaded_, wanted, &Loaded::first);
    if (known != loaded_.end()) return known->second;
    auto policy = load_from_texts(wanted.first, texts).policy;
    if (!policy) {
      log_error(
          fmt::format("this release cannot read the successor's {}, so it allows nothing here",
                      wanted.first.front().string()));
      policy = std::make_shared<const Policy>();
    }
    return loaded_.emplace_back(wanted, std::move(policy)).second;
  }

 private:
  using Loaded = std::pair<std::pair<PolicyPaths, FileTexts>, std::shared_ptr<const Policy>>;
  std::vector<Loaded> loaded_;
};

void load_workloads(Snapshot& snapshot, json::Value described, const Texts& table) {
  const Settings& settings = snapshot.settings;
  PolicyCache policies;
  for (const WorkloadSettings& given : workloads_of(settings)) {
    // The only one may have its name from the environment.
    const json::Value own = settings.workloads.empty() && !described.members().empty()
                                ? (*described.members().begin()).value
                                : described[given.name];
    const FileTexts texts = read_texts(own, table);
    Workload workload{given, policies.load(policy_paths_of(given, settings), texts)};
    if (!settings.ceiling.empty())
      workload.ceilings.push_back(policies.load(settings.ceiling, snapshot.texts));
    if (!given.ceiling_files.empty())
      workload.ceilings.push_back(policies.load(given.ceiling_files, texts));
    std::vector<IpRange> subnets;
    for (const json::Value subnet : own["subnets"].items()) {
      if (const auto range = IpRange::parse(subnet.text())) subnets.push_back(*range);
    }
    if (!subnets.empty()) snapshot.networks->set(given.network, subnets);
    snapshot.workloads.push_back(std::move(workload));
  }
}

Texts read_table(json::Value root) {
  Texts table;
  for (const json::Value text : root["texts"].items())
    table.push_back(std::make_shared<const std::string>(text.text()));
  return table;
}

// False if this release refuses the configuration.
bool load_configuration(Snapshot& snapshot, json::Value root, const Texts& table) {
  for (const auto [name, values] : root["flags"].members()) {
    auto& given = snapshot.flags[std::string(name)];
    for (const json::Value value : values.items()) given.emplace_back(value.text());
  }
  Diagnostics diagnostics;
  diagnostics.stand_ins() = snapshot.texts = read_texts(root, table);
  snapshot.settings = load_settings(snapshot.flags, diagnostics);
  return diagnostics.errors() == 0;
}

std::shared_ptr<const Snapshot> allowing_nothing(const Snapshot& running) {
  log_error("this release cannot read the successor's configuration, so it ends what it still has");
  auto snapshot = std::make_shared<Snapshot>(running);
  snapshot->workloads = {running.strangers};
  snapshot->policy_version.clear();
  return snapshot;
}

}  // namespace

std::string describe_rules(const Snapshot& snapshot) {
  TextTable table;
  object flags;
  for (const auto& [name, values] : snapshot.flags)
    flags[name] = array(values.begin(), values.end());
  object workloads;
  for (const Workload& workload : snapshot.workloads) {
    object own = table.describe(workload.texts);
    array& subnets = own["subnets"].emplace_array();
    for (const IpRange& subnet : snapshot.networks->of(workload.network))
      subnets.emplace_back(subnet.text());
    workloads[workload.name] = std::move(own);
  }
  object message = table.describe(snapshot.texts);
  message["flags"] = std::move(flags);
  message["workloads"] = std::move(workloads);
  message["policy_version"] = snapshot.policy_version;
  message["texts"] = std::move(table.all());
  return json::serialize(message);
}

std::shared_ptr<const Snapshot> load_rules(std::string_view message, const Snapshot& running) {
  const auto document = json::Document::parse(message);
  if (!document) return allowing_nothing(running);
  const json::Value root = document->root();
  const Texts table = read_table(root);
  auto snapshot = std::make_shared<Snapshot>();
  if (!load_configuration(*snapshot, root, table)) return allowing_nothing(running);
  snapshot->settings.state_dir = running.settings.state_dir;
  snapshot->networks = running.networks;
  snapshot->policy_version = root["policy_version"].text();
  load_workloads(*snapshot, root["workloads"], table);
  return snapshot;
}

std::shared_ptr<const Snapshot> load_files_in_force(std::string_view message) {
  const auto document = json::Document::parse(message);
  if (!document) return nullptr;
  const json::Value root = document->root();
  const Texts table = read_table(root);
  auto snapshot = std::make_shared<Snapshot>();
  if (!load_configuration(*snapshot, root, table)) return nullptr;
  for (const WorkloadSettings& given : snapshot->settings.workloads) {
    snapshot->workloads.push_back(Workload{given});
    snapshot->workloads.back().texts = read_texts(root["workloads"][given.name], table);
  }
  return snapshot;
}

}  // namespace postern::takeover
