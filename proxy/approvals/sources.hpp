// Where questions and grants are: in running servers and sandboxes, and for projects in which none
// runs, in the state folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "proxy/state/approval_json.hpp"

namespace postern::approvals {

// Which workloads are meant. With only a state folder, all that use it.
struct Selector {
  std::filesystem::path state_dir;
  std::filesystem::path project;      // A project's folder.
  std::filesystem::path control_dir;  // One server or named sandbox.
  std::string workload;
  // The project's, for when no sandbox can say.
  std::vector<std::string> policy_files;
  bool is_on = true;
};

// One workload, as one process or its folder has it.
struct Source {
  std::filesystem::path control_dir;  // Empty if no process serves it.
  std::filesystem::path folder;
  Listing listing;

  // The answer's line. Throws std::runtime_error.
  std::string send(std::string_view word, Order order) const;
};

// Each process takes in what others have saved before it answers. Throws std::runtime_error if the
// one server that is selected does not answer.
std::vector<Source> find_sources(const Selector& selector, bool with_grants);

}  // namespace postern::approvals
