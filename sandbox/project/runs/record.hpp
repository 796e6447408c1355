// What is remembered of one run, or of one undo.
#pragma once

#include "sandbox/project/checkpoint/changes.hpp"

namespace postern::runs {

struct Record {
  enum class State : std::uint8_t { running, finished, interrupted };

  std::int64_t number = 0;
  std::int64_t undoes = 0;  // For an undo, the run.
  State state = State::running;
  std::string command;  // As a shell would take it.
  checkpoint::Scope scope;
  std::int64_t started = 0;  // Milliseconds since 1970.
  std::int64_t ended = 0;
  std::int64_t exit_status = 0;  // As a shell has it.
  std::string before;            // The names of its checkpoints. Empty for none.
  std::string after;
  std::string audit_log;
  std::string activity;             // What the front end has made of that log.
  std::vector<std::string> beside;  // The runs that were at work in this worktree meanwhile.

  std::int64_t files_changed = 0;
  std::int64_t lost_objects = 0;
  // Each list has its first hundred. Paths are relative to the root.
  std::vector<std::string> refs_changed;
  std::vector<std::string> runs_on_host;
  std::vector<std::string> not_kept;
  std::vector<std::string> lost;  // Not kept, and then changed.

  void note_not_kept(const checkpoint::Checkpoint& start);
  void note_changes(const checkpoint::Changes& changes);
};

std::int64_t milliseconds_now();

std::string serialize(const Record& record);
// Nothing if it is damaged.
std::optional<Record> parse_record(std::string_view text);

}  // namespace postern::runs
