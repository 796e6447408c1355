// A project's runs and their checkpoints, in a folder of its own under the state folder:
//
//   version         of this layout
//   records/N       a Record, with N.lock beside it, which is locked while the run lasts
//   checkpoints/    the lists of files
//   blobs.git/      their contents
#pragma once

#include "sandbox/project/checkpoint/capture.hpp"
#include "sandbox/project/project.hpp"
#include "sandbox/project/runs/record.hpp"

namespace postern::runs {

namespace fs = std::filesystem;

fs::path history_folder(const fs::path& state_dir, const Project& project);
// The oldest first. It takes no lock.
std::vector<Record> read_records(const fs::path& folder);
// The last run of the innermost worktree that holds the working folder.
const Record* last_run_around(const std::vector<Record>& records, const fs::path& working_folder);
// That with the working folder's last run, since a run may have destroyed the repository that
// tells which project this is. Empty if there is none.
fs::path find_history(const fs::path& state_dir, const Project& project,
                      const fs::path& working_folder);

// Other processes wait for as long as one of these lives. All of it throws std::runtime_error.
class History {
 public:
  // Makes the folder if it is not there. `worktree` is where no program may be taken from.
  History(fs::path folder, const fs::path& worktree);

  const fs::path& folder() const { return folder_; }
  checkpoint::BlobStore& blobs() { return blobs_; }
  const std::vector<Record>& records() const { return records_; }
  const Record* find(std::int64_t number) const;
  std::int64_t next_number() const { return records_.empty() ? 1 : records_.back().number + 1; }
  void save(const Record& record);
  void remove(std::int64_t number);

  // A run counts as at work for as long as this descriptor is open.
  Descriptor mark_running(std::int64_t number) const;
  bool is_running(const Record& record) const;
  // Gives an end to each run that was killed: the files as they are now. Gives those runs.
  std::vector<Record> close_killed_runs();

  fs::path checkpoint_file(const std::string& name) const { return folder_ / "checkpoints" / name; }
  checkpoint::Checkpoint load(const std::string& name) const;

  struct Taken {
    std::string name;  // That of an earlier one, if nothing has changed.
    checkpoint::Checkpoint checkpoint;
  };
  Taken take(const std::string& name, checkpoint::CaptureRequest request);
  // Takes the last checkpoint of a run, and notes the changes in its record.
  void take_end(Record& record, const checkpoint::Checkpoint& before);
  // The files as they are now, to compare with `baseline`. The list is not saved.
  checkpoint::Checkpoint look(const checkpoint::Scope& scope,
                              const checkpoint::Checkpoint& baseline);

 private:
  checkpoint::Checkpoint capture(checkpoint::CaptureRequest request);
  fs::path record_file(std::int64_t number) const;

  fs::path folder_;
  Descriptor lock_;
  checkpoint::BlobStore blobs_;
  std::vector<Record> records_;
};

}  // namespace postern::runs
