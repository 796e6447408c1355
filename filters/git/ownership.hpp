// `git.push.own_branches`: which branches of a repository a workload may change.
#pragma once

#include <map>

#include "filters/git/commands.hpp"
#include "filters/git/history.hpp"

namespace postern::git {

// For one push.
class Ownership {
 public:
  // Each takes up to three requests to the origin.
  static constexpr std::size_t max_moved_branches = 16;

  // For `authorize`: why the command does more than create a branch, or change one that the
  // workload created. Nothing if it does not. Offline, the workload has none.
  std::optional<std::string_view> check(const Call& call, const Command& command);

  // For `prepare`: asks about the branches that are not where the workload left them.
  Step check_history(const Call& call, Attempt& attempt);
  // After that: whether somebody else may have made this one.
  bool is_replaced(const Command& command) const;

  // Has what the origin reports of the push recorded, before the client can read it.
  void record_report(const Call& call, const CommandReader& push, BodyPipe& body) const;

 private:
  std::map<std::pair<std::string, std::string>, HistoryCheck> moved_;  // By ref and old id.
};

}  // namespace postern::git
