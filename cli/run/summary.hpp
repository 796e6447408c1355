// What `postern run` says around its command, on standard error.
#pragma once

#include "config/snapshot.hpp"
#include "sandbox/native/plan.hpp"
#include "sandbox/project/runs/recorder.hpp"

namespace postern {

class RunSummary {
 public:
  // Takes the checkpoint. Throws std::runtime_error if that cannot be written.
  RunSummary(const Snapshot& snapshot, const Project& project, const confine::Plan& plan);

  std::int64_t number() const { return recorder_.record().number; }

  // Records the run's end and sums it up. With no terminal, it prints only refusals and warnings.
  void finish(int wait_status);

 private:
  const Snapshot& snapshot_;
  runs::Recorder recorder_;
};

}  // namespace postern
