// What postern keeps for a folder that agents work in. None of it lies in that folder.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace postern {

// Throws std::runtime_error without a $HOME.
std::filesystem::path user_home();
// $XDG_CONFIG_HOME/postern
std::filesystem::path user_config_dir();

struct Project {
  std::filesystem::path folder;  // In the work tree at hand.

  // The nearest, from this folder upwards, that `postern init` has set up; else this folder.
  static Project around(const std::filesystem::path& working_folder);

  // What the project's files are named after. A repository's worktrees share a project, so this is
  // the same folder in the main work tree, unless `folder` has been set up on its own.
  std::filesystem::path shared_folder() const;
  bool is_set_up() const;
  std::filesystem::path config_file() const;
  std::filesystem::path policy_file() const;
  // The sandbox's home, which is made on first use.
  std::filesystem::path open_home(const std::filesystem::path& state_dir) const;
};

// With its parents, for its owner only.
void make_private_folder(const std::filesystem::path& folder);
// False if something is there already. It follows no link below `folder`, which a sandbox may own.
bool write_new_file(const std::filesystem::path& folder, const std::filesystem::path& name,
                    std::string_view text);

// The first line that one of the user's tools prints. Empty if it is missing, or fails.
std::string answer_of(std::vector<std::string> words);

}  // namespace postern
