// The runs screen: what `runs`, `diff` and `undo` do, for every project.
#include <algorithm>
#include <map>
#include <ranges>
#include <stdexcept>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "console/screens/budget.hpp"
#include "console/screens/json.hpp"
#include "console/screens/order.hpp"
#include "console/screens/routes.hpp"
#include "proxy/runs/report.hpp"
#include "sandbox/project/runs/diff.hpp"
#include "sandbox/project/runs/undo.hpp"

namespace postern::console {
namespace {

namespace fs = std::filesystem;
using checkpoint::FileChange;

constexpr std::size_t max_diff_files = 500;
constexpr std::int64_t max_compared_file_bytes = std::int64_t{2} << 20;
constexpr std::int64_t max_compared_bytes = std::int64_t{32} << 20;
constexpr std::size_t max_hunk_bytes = std::size_t{64} << 10;
constexpr std::size_t max_patch_bytes = std::size_t{2} << 20;

// By id, so that a request never names a path.
std::map<std::string, fs::path> histories_in(const Inventory& inventory) {
  std::map<std::string, fs::path> folders;
  for (const fs::path& state_dir : inventory.state_dirs()) {
    std::error_code none;
    for (const auto& entry : fs::directory_iterator(state_dir / "runs", none))
      folders.emplace(id_for(entry.path().native()), entry.path());
  }
  return folders;
}

std::vector<runs::Record> records_in(const fs::path& folder) {
  auto records = runs::read_records(folder);
  if (std::ranges::count(records, runs::Record::State::running, &runs::Record::state) == 0)
    return records;
  runs::History history(folder, records.back().scope.root);
  history.close_killed_runs();
  return history.records();
}

// The last run of the history that is still in the index, or else its project's files.
const Instance* instance_behind(const std::vector<runs::Record>& records,
                                const std::vector<Instance>& instances) {
  for (const runs::Record& record : records | std::views::reverse) {
    for (const Instance& instance : instances | std::views::reverse) {
      if (!instance.project.empty() && instance.audit_log == record.audit_log &&
          !record.audit_log.empty())
        return &instance;
    }
  }
  const auto found = std::ranges::find(instances, records.back().scope.root, &Instance::project);
  return found == instances.end() ? nullptr : &*found;
}

boost::json::object json_project(Context& context, std::vector<runs::Record> records,
                                 const std::vector<Instance>& instances) {
  boost::json::object project{{"folder", records.back().scope.root}};
  boost::json::array listed;
  for (runs::Record& record : records | std::views::reverse) {
    record.activity = context.activity.of(record);
    listed.emplace_back(json_object_in(json_of(record)));
  }
  project["runs"] = std::move(listed);
  if (const Instance* instance = instance_behind(records, instances)) {
    project["group"] = instance->group;
    try {
      project["budget"] = json_budget(*context.snapshots.of(*instance), instance->state_dir);
    } catch (const std::runtime_error& error) {
      project["why_no_budget"] = error.what();
    }
  }
  return project;
}

// The history stays locked while this lives.
struct ChosenRun {
  ChosenRun(Context& context, const Parameters& parameters) {
    const auto folders = histories_in(context.inventory);
    const auto folder = folders.find(parameters.required("project"));
    const auto number = static_cast<std::int64_t>(parameters.number("run", 0, INT64_MAX));
    if (folder != folders.end()) {
      for (const runs::Record& record : runs::read_records(folder->second)) {
        if (record.number != number) continue;
        history = std::make_unique<runs::History>(folder->second, record.scope.root);
        history->close_killed_runs();
        run = history->find(number);
      }
    }
    if (run == nullptr) throw HttpError(404, fmt::format("run {} is no longer kept", number));
  }

  std::unique_ptr<runs::History> history;
  const runs::Record* run = nullptr;
};

std::int64_t larger_side(const FileChange& file) {
  return std::max(file.before != nullptr ? file.before->size : 0,
                  file.after != nullptr ? file.after->size : 0);
}

// Whole lines, unless the first is too long by itself.
std::string_view start_of_hunks(std::string_view hunks, std::size_t room) {
  if (hunks.size() <= room) return hunks;
  const std::size_t end = hunks.substr(0, room).rfind('\n');
  return hunks.substr(0, end == hunks.npos || end < room / 2 ? room : end + 1);
}

boost::json::array json_files(const runs::Diff& diff, const runs::Record& run,
                              const checkpoint::BlobStore& store) {
  // What the host may run is never among those that are left off.
  std::vector<FileChange> files = diff.changes.files;
  move_to_front(files, &FileChange::runs_on_host);
  files.resize(std::min(files.size(), max_diff_files));
  std::vector<FileChange> compared;
  std::int64_t compared_bytes = 0;
  for (const FileChange& file : files) {
    const std::int64_t size = larger_side(file);
    if (size > max_compared_file_bytes || compared_bytes + size > max_compared_bytes) continue;
    compared_bytes += size;
    compared.push_back(file);
  }
  const auto hunks = hunks_of(compared, store);
  boost::json::array listed;
  std::size_t next = 0;
  std::size_t room = max_patch_bytes;
  for (const FileChange& file : files) {
    const bool is_compared = next < compared.size() && &compared[next].either() == &file.either();
    const std::string_view whole = is_compared ? std::string_view(hunks[next++]) : "";
    const std::string_view shown = start_of_hunks(whole, std::min(room, max_hunk_bytes));
    room -= shown.size();
    listed.emplace_back(boost::json::object{{"path", runs::shown_name(file, run)},
                                            {"change", file.verb()},
                                            {"remark", runs::remark_on(file)},
                                            {"runs_on_host", file.runs_on_host},
                                            {"hunks", shown},
                                            {"is_cut", !is_compared || shown != whole}});
  }
  return listed;
}

}  // namespace

boost::json::object list_runs(Context& context, const Parameters& /*parameters*/) {
  const auto instances = context.inventory.instances();
  boost::json::array projects;
  std::vector<std::string> problems;
  for (const auto& [id, folder] : histories_in(context.inventory)) {
    try {
      auto records = records_in(folder);
      if (records.empty()) continue;
      boost::json::object project = json_project(context, std::move(records), instances);
      project["id"] = id;
      projects.emplace_back(std::move(project));
    } catch (const std::exception& error) {
      problems.push_back(fmt::format("{}: {}", folder.string(), error.what()));
    }
  }
  return {{"projects", std::move(projects)}, {"problems", json_list(problems)}};
}

boost::json::object show_diff(Context& context, const Parameters& parameters) {
  const ChosenRun chosen(context, parameters);
  const runs::Diff diff(*chosen.history, *chosen.run);
  boost::json::array refs;
  for (const auto& ref : diff.changes.refs) {
    refs.emplace_back(boost::json::object{{"name", ref.name},
                                          {"before", runs::shown_ref(ref.before)},
                                          {"after", runs::shown_ref(ref.after)}});
  }
  return {{"files", json_files(diff, *chosen.run, chosen.history->blobs())},
          {"file_count", diff.changes.files.size()},
          {"refs", std::move(refs)}};
}

boost::json::object undo_run(Context& context, const Parameters& parameters) {
  const ChosenRun chosen(context, parameters);
  const runs::Record* last =
      runs::last_run_around(chosen.history->records(), chosen.run->scope.root);
  const auto result = runs::undo(*chosen.history, *last, chosen.run);
  boost::json::object answer{{"later_edits", result.later_edits}};
  if (result.record) {
    answer["run"] = result.record->number;
    answer["files"] = result.record->files_changed;
  }
  answer["notes"] = json_list(result.notes);
  answer["failures"] = json_list(result.failures);
  return answer;
}

}  // namespace postern::console
