// Whether a command is about the working folder's project, or about a server.
#pragma once

#include <functional>

#include "cli/command.hpp"
#include "sandbox/project/run_index.hpp"

namespace postern {

// Nothing without a home or a working folder.
std::optional<Project> project_here();

struct ProjectScope {
  Project project;
  std::filesystem::path state_dir;

  std::vector<IndexedRun> runs() const { return indexed_runs(project, state_dir); }
  std::vector<IndexedRun> running() const;
};

enum class Wanted : std::uint8_t { any_run, running_sandbox };

// The project, unless --name is given or a server is meant. A server that answers is meant if a
// flag points at it, if `init` has not set the folder up, or if the project lacks what is wanted.
std::optional<ProjectScope> project_scope(const Arguments& arguments, Wanted wanted);

// As ask_server, but it waits for a sandbox that is starting. Nothing if the run has ended.
std::optional<bool> ask_sandbox(const IndexedRun& run, std::string_view word,
                                const std::function<void(std::string_view)>& on_line);

}  // namespace postern
