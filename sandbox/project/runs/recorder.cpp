#include "sandbox/project/runs/recorder.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "sandbox/environment.hpp"
#include "sandbox/project/checkpoint/scope.hpp"
#include "sandbox/project/runs/pruning.hpp"

namespace postern::runs {
namespace {

using confine::GrantedPath;

bool is_hosts_and_writable(const GrantedPath& place) {
  return place.kind == GrantedPath::Kind::host && place.access == GrantedPath::Access::write &&
         place.source.empty();
}

// Whether the sandbox can change the folder, or something in it.
bool can_change(const confine::View& view, const fs::path& folder) {
  bool is_inherited = false;
  for (const auto& [path, place] : view.places) {
    if (confine::is_within(folder, path)) {
      is_inherited = is_hosts_and_writable(place);
    } else if (confine::is_within(path, folder) && is_hosts_and_writable(place) &&
               !confine::is_within(user_home(), folder)) {
      return true;
    }
  }
  return is_inherited;
}

std::string as_command(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  for (const auto& word : words)
    quoted.push_back(!word.empty() && is_alnum_or(word, "-_./=:,+@%") ? word : shell_quoted(word));
  return join(quoted, " ");
}

}  // namespace

Recorder::Recorder(const RunStart& start)
    : state_dir_(start.state_dir), folder_(history_folder(start.state_dir, start.project)) {
  const auto is_writable = [&](const fs::path& path) { return can_change(start.view, path); };
  record_.scope = checkpoint::scope_around(start.view.working_folder, user_home(), is_writable);
  record_.command = as_command(start.words);
  record_.audit_log = fs::absolute(start.audit_log);
  const bool takes_checkpoint =
      start.takes_checkpoint && record_.scope.root != "/" && is_writable(record_.scope.root);
  try {
    begin(start, takes_checkpoint);
  } catch (const std::runtime_error& error) {
    running_ = Descriptor();
    if (!takes_checkpoint) return;  // finish() tries again, and warns.
    throw std::runtime_error(
        fmt::format("cannot write the checkpoint, so nothing was run: {}. To go without one, give "
                    "--no-checkpoint or set 'sandbox: {{checkpoint: false}}'",
                    error.what()));
  }
}

void Recorder::begin(const RunStart& start, bool takes_checkpoint) {
  record_.started = milliseconds_now();
  History history(folder_, record_.scope.root);
  killed_ = history.close_killed_runs();
  record_.number = history.next_number();
  if (takes_checkpoint) {
    checkpoint::CaptureRequest request{record_.scope};
    for (const auto& [path, place] : start.view.places) {
      if (place.kind == GrantedPath::Kind::hidden) request.hidden.insert(path);
    }
    auto taken = history.take(fmt::format("{}-before", record_.number), std::move(request));
    record_.before = taken.name;
    before_ = std::move(taken.checkpoint);
    record_.note_not_kept(before_);
  }
  std::vector<std::string> named;
  for (const Record& other : std::vector(history.records())) {
    if (other.scope.root != record_.scope.root) continue;
    if (!other.before.empty() && other.undoes == 0) named = other.not_kept;
    if (other.state != Record::State::running) continue;
    record_.beside.push_back(std::to_string(other.number));
    Record told = other;
    told.beside.push_back(std::to_string(record_.number));
    history.save(told);
  }
  std::ranges::copy_if(record_.not_kept, std::back_inserter(newly_not_kept_),
                       [&](const auto& path) { return std::ranges::count(named, path) == 0; });
  running_ = history.mark_running(record_.number);
  record_.started = milliseconds_now();
  history.save(record_);
}

Recorder::~Recorder() {
  if (!running_) return;
  try {
    History history(folder_, record_.scope.root);
    if (record_.before.empty() ||
        differences(before_, history.look(record_.scope, before_)).empty())
      history.remove(record_.number);
  } catch (const std::exception&) {
    return;  // It will be taken for a run that was killed.
  }
}

std::vector<std::string> Recorder::finish(int wait_status, std::string activity) {
  record_.state = Record::State::finished;
  record_.ended = milliseconds_now();
  record_.exit_status =
      WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
  record_.activity = std::move(activity);
  const Descriptor running = std::move(running_);
  std::vector<std::string> warnings;
  try {
    History history(folder_, record_.scope.root);
    if (!running) record_.number = history.next_number();
    if (const Record* saved = history.find(record_.number)) record_.beside = saved->beside;
    try {
      if (!record_.before.empty()) history.take_end(record_, before_);
    } catch (const std::runtime_error& error) {
      record_.after.clear();
      warnings.push_back(fmt::format("cannot tell what the run changed: {}", error.what()));
    }
    history.save(record_);
    prune_runs(history);
    prune_state_folder(state_dir_);
  } catch (const std::runtime_error& error) {
    warnings.push_back(fmt::format("cannot update the list of runs: {}", error.what()));
  }
  return warnings;
}

}  // namespace postern::runs
