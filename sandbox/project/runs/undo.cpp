#include "sandbox/project/runs/undo.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "sandbox/project/checkpoint/restore.hpp"
#include "sandbox/project/checkpoint/undo_plan.hpp"

namespace postern::runs {
namespace {

using checkpoint::Checkpoint;
using checkpoint::FileChange;

void refuse_while_running(const History& history, const checkpoint::Scope& scope) {
  for (const Record& other : history.records()) {
    if (history.is_running(other) &&
        (is_within(other.scope.root, scope.root) || is_within(scope.root, other.scope.root)))
      throw std::runtime_error(
          fmt::format("run {} is still at work in this folder; end it first", other.number));
  }
}

// How many files are neither as they were in `earlier`, nor as they are about to be.
std::size_t count_edits(const Checkpoint& earlier, const Checkpoint& current,
                        const Checkpoint& wanted, const checkpoint::Scope* only_files_of) {
  return std::ranges::count_if(differences(earlier, current), [&](const FileChange& change) {
    return change.after != nullptr && !change.after->is_folder() &&
           !is_same(change.after, wanted.find(change.after->path)) &&
           (only_files_of == nullptr || !only_files_of->git_part(change.after->path));
  });
}

// Undoing an undo leads to where its first attempt began. What was edited between the attempts is
// in a record of its own.
void resume(History& history, const Record& attempt, const Checkpoint& current,
            const Checkpoint& wanted, Record& record, UndoResult& result) {
  if (count_edits(history.load(attempt.before), current, wanted, nullptr) > 0) {
    Record between = record;
    between.command = fmt::format("(the files between two attempts at {})", record.command);
    between.state = Record::State::interrupted;
    between.ended = between.started;
    between.after = between.before;
    // Saved second, so that an interruption here still finds the first attempt's start.
    ++record.number;
    record.before = attempt.before;
    history.save(record);
    history.save(between);
    result.notes.push_back(fmt::format(
        "the files as they were since the interruption are kept: postern undo {}", between.number));
  }
  record.before = attempt.before;
}

}  // namespace

Checkpoint start_of(const History& history, const Record& run) {
  if (run.before.empty()) {
    throw std::runtime_error(
        fmt::format("run {} has no checkpoint: they were turned off, or it could not write to {}",
                    run.number, run.scope.root));
  }
  return history.load(run.before);
}

UndoResult undo(History& history, const Record& last, const Record* chosen) {
  const bool resumes = last.undoes != 0 && last.state == Record::State::interrupted &&
                       (chosen == nullptr || chosen->number == last.undoes);
  if (chosen == nullptr) chosen = resumes ? history.find(last.undoes) : &last;
  if (chosen == nullptr)
    throw std::runtime_error(fmt::format("run {} is no longer kept", last.undoes));
  const Record run = *chosen;
  const Record attempt = last;
  refuse_while_running(history, run.scope);
  const Checkpoint before = start_of(history, run);
  Record record{.number = history.next_number(),
                .undoes = run.number,
                .command = fmt::format("postern undo {}", run.number),
                .scope = run.scope,
                .started = milliseconds_now()};
  const auto [name, current] =
      history.take(fmt::format("{}-before", record.number), {run.scope, {}, nullptr, &before});
  record.before = name;
  const Checkpoint after = run.after.empty() ? current : history.load(run.after);
  auto plan = checkpoint::plan_undo({run.scope, before, after, current}, history.blobs());
  UndoResult result{.undone = run.number,
                    .later_edits = count_edits(after, current, plan.wanted, &run.scope),
                    .notes = std::move(plan.notes)};
  if (!resumes && differences(current, plan.wanted).empty()) return result;
  checkpoint::require_blobs(current, plan.wanted, history.blobs());
  if (resumes) resume(history, attempt, current, plan.wanted, record, result);
  history.save(record);

  auto restored = checkpoint::restore(current, plan.wanted, run.scope, history.blobs());
  std::ranges::move(restored.notes, std::back_inserter(result.notes));
  result.failures = std::move(restored.failures);
  history.take_end(record, history.load(record.before));
  record.lost_objects = 0;
  record.state = result.failures.empty() ? Record::State::finished : Record::State::interrupted;
  record.ended = milliseconds_now();
  history.save(record);
  result.record = std::move(record);
  return result;
}

}  // namespace postern::runs
