// How commands find a project's audit logs and running sandboxes. Each run has a folder under
// index/v1 in the state folder, which no sandbox can see. It holds a link to the run's log, its
// flags and its control socket, and is locked while the run lasts.
#pragma once

#include "base/descriptor.hpp"
#include "sandbox/project/project.hpp"

namespace postern {

struct IndexedRun {
  std::filesystem::path folder;

  // Empty if the entry is gone.
  std::filesystem::path audit_log() const;
  // The folder of its control socket.
  std::filesystem::path control_dir() const;
  bool is_running() const;
};

// Lists a run for as long as it lives, and afterwards for as long as its log exists.
class RunRegistration {
 public:
  // `named_dir` is where a sandbox with a name has its socket, or empty. Throws std::runtime_error.
  RunRegistration(const Project& project, const std::filesystem::path& state_dir,
                  const std::filesystem::path& audit_log, const std::filesystem::path& named_dir);
  RunRegistration(const RunRegistration&) = delete;
  RunRegistration& operator=(const RunRegistration&) = delete;
  ~RunRegistration();

  const std::filesystem::path& folder() const { return run_.folder; }
  std::filesystem::path control_dir() const { return run_.control_dir(); }

 private:
  IndexedRun run_;
  Descriptor lock_;
};

// Oldest first.
std::vector<IndexedRun> indexed_runs(const Project& project,
                                     const std::filesystem::path& state_dir);
// Those of every project.
std::vector<IndexedRun> all_indexed_runs(const std::filesystem::path& state_dir);
std::vector<IndexedRun> running_sandboxes(const std::filesystem::path& state_dir);

}  // namespace postern
