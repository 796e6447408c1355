// A process beside each sandbox that hides files, and guards git's, while the host and the sandbox
// change them. It goes on when postern is suspended, and finishes its work when postern is killed.
#pragma once

#include "sandbox/native/channel.hpp"
#include "sandbox/native/view.hpp"

namespace postern::confine {

struct Plan;

struct GuardRequest {
  std::vector<fs::path> read;   // The grants, in which `hide` applies.
  std::vector<fs::path> write;  // Those of them that the user has named, and the working folder.
  std::vector<std::string> hide;
  std::vector<fs::path> hide_folders;  // Those that its patterns start with.
  fs::path project_folder;
  fs::path state_dir;
  fs::path kept_home;
};

// Also adds to `request` what git needs outside the working folder.
GuardRequest plan_guard(ViewRequest& request, const std::vector<std::string>& hide,
                        const fs::path& project_folder, const fs::path& state_dir);

// Failures throw std::runtime_error.
class FileGuard {
 public:
  // Adds its folders and variables to the plan. Copies this process, as Sandbox does.
  explicit FileGuard(Plan& plan);
  FileGuard(const FileGuard&) = delete;
  FileGuard& operator=(const FileGuard&) = delete;
  ~FileGuard();

  // Returns when all is covered. The guard watches until `first_process` ends.
  void start(Descriptor mount_namespace, pid_t first_process) const;
  // For the run's own files. It is removed at the end, even if postern is killed.
  const fs::path& folder() const { return folder_; }
  // It hangs up if the guard is gone.
  int descriptor() const { return channel_.descriptor(); }
  // Once the sandbox has ended: what the user should know, as sentences without a full stop.
  std::vector<std::string> finish() const;

 private:
  FileGuard(Plan& plan, std::pair<Channel, Channel> ends);

  fs::path folder_;
  pid_t process_;
  Channel channel_;
};

}  // namespace postern::confine
