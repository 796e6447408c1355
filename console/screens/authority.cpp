// The authority screen: what `authority` and `taints` print, for one project or server.
#include <algorithm>
#include <ranges>
#include <set>
#include <stdexcept>

#include <boost/json/value.hpp>

#include "advisor/authority/format.hpp"
#include "console/screens/json.hpp"
#include "console/screens/order.hpp"
#include "console/screens/routes.hpp"
#include "proxy/state/workload_states.hpp"
#include "proxy/taints/folder.hpp"

namespace postern::console {
namespace {

constexpr std::size_t max_reported_items = 500;

// All that run, unless they have the same rules; and the last of each project in which none does.
std::vector<Instance> subjects_among(std::vector<Instance> instances) {
  std::ranges::reverse(instances);
  move_to_front(instances, &Instance::is_running);
  std::set<std::string> groups;
  std::set<std::pair<std::string, Flags>> rules;
  std::vector<Instance> subjects;
  for (const Instance& one : instances) {
    if (one.flags.empty()) continue;
    const bool is_first = groups.insert(one.group).second;
    if (rules.emplace(one.group, rule_flags_of(one)).second && (is_first || one.is_running))
      subjects.push_back(one);
  }
  return subjects;
}

boost::json::object json_report(const std::shared_ptr<const Snapshot>& snapshot,
                                const Workload& workload) {
  authority::Report report = authority::report_on(snapshot, workload);
  const std::size_t way_count = report.ways.size();
  const std::size_t readable_count = report.readable.size();
  report.ways.resize(std::min(way_count, max_reported_items));
  move_to_front(report.readable, [](const authority::Readable& one) {
    return one.type != authority::Readable::Type::host || !one.taints.empty();
  });
  report.readable.resize(std::min(readable_count, max_reported_items));
  boost::json::object object = authority::to_json(report);
  for (std::size_t i = 0; i < report.ways.size(); ++i)
    object["ways"].as_array()[i].as_object()["why"] = authority::describe(report.ways[i].cause);
  object["way_count"] = way_count;
  object["readable_count"] = readable_count;
  return object;
}

boost::json::array json_taints(const Instance& instance, const std::string& workload) {
  const std::string account = account_of(workload, instance.project);
  boost::json::array taints;
  for (const Taint& taint : TaintFolder(instance.state_dir).read(account).held()) {
    boost::json::object one = to_json(taint, account);
    one["cause"] = describe_cause(taint);
    taints.emplace_back(std::move(one));
  }
  return taints;
}

// The taints are shown even if the policy is broken just now, and the other way round.
void add_report(Context& context, const Instance& subject, const Parameters& parameters,
                boost::json::object& answer) {
  std::vector<std::string> names;
  std::vector<std::string> problems;
  std::string name = parameters.text("workload");
  try {
    const auto snapshot = context.snapshots.of(subject);
    for (const Workload& workload : snapshot->workloads) names.push_back(workload.name);
    if (std::ranges::count(names, name) == 0) name = names.front();
    // A report on a large policy takes seconds, so it is made again only when a file has changed.
    std::string inputs = subject.id + name;
    for (const Input& input : snapshot->inputs) inputs += input.stamp;
    const std::string version = id_for(inputs);
    answer["version"] = version;
    if (version != parameters.text("seen"))
      answer["report"] = json_report(snapshot, workload_named(*snapshot, name));
  } catch (const std::runtime_error& error) {
    problems.emplace_back(error.what());
  }
  try {
    answer["taints"] = json_taints(subject, name.empty() ? "default" : name);
  } catch (const std::runtime_error& error) {
    problems.emplace_back(error.what());
  }
  answer["subject"] = json_instance(subject);
  answer["workload"] = name;
  answer["workloads"] = json_list(names);
  answer["problems"] = json_list(problems);
}

}  // namespace

boost::json::object show_authority(Context& context, const Parameters& parameters) {
  const auto subjects = subjects_among(context.inventory.instances());
  boost::json::array listed;
  for (const Instance& subject : subjects) listed.emplace_back(json_instance(subject));
  boost::json::object answer;
  answer["subjects"] = std::move(listed);
  auto chosen = std::ranges::find(subjects, parameters.text("instance"), &Instance::id);
  if (chosen == subjects.end())
    chosen = std::ranges::find(subjects, parameters.text("group"), &Instance::group);
  if (chosen == subjects.end()) chosen = subjects.begin();
  if (chosen != subjects.end()) add_report(context, *chosen, parameters, answer);
  return answer;
}

}  // namespace postern::console
