// Records one run: a checkpoint before its command starts, and another when it has ended.
#pragma once

#include "sandbox/native/view.hpp"
#include "sandbox/project/runs/history.hpp"

namespace postern::runs {

struct RunStart {
  fs::path state_dir;
  const Project& project;
  const confine::View& view;
  std::vector<std::string> words;
  std::string audit_log;
  bool takes_checkpoint = true;
};

class Recorder {
 public:
  // Throws std::runtime_error if the checkpoint cannot be written.
  explicit Recorder(const RunStart& start);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  // A run that failed to start leaves no record, so it is never the last run.
  ~Recorder();

  const Record& record() const { return record_; }
  // Earlier runs, of which nobody has seen a summary.
  const std::vector<Record>& killed_runs() const { return killed_; }
  // What this checkpoint leaves out, and the one before did not.
  const std::vector<std::string>& newly_not_kept() const { return newly_not_kept_; }

  // Gives a warning for each thing that could not be done.
  std::vector<std::string> finish(int wait_status, std::string activity);

 private:
  void begin(const RunStart& start, bool takes_checkpoint);

  fs::path state_dir_;
  fs::path folder_;
  Record record_;
  checkpoint::Checkpoint before_;
  Descriptor running_;
  std::vector<Record> killed_;
  std::vector<std::string> newly_not_kept_;
};

}  // namespace postern::runs
