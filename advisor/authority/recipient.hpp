// Who gets what goes through a channel, and the key that would close it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "advisor/authority/channel.hpp"
#include "advisor/authority/report.hpp"

namespace postern::authority {

class Recipients {
 public:
  Recipients(const Snapshot& snapshot, const Workload& workload);

  // Both are for a channel with one port. `near` are the policy's endpoints for its host.
  std::pair<Kind, Cause> classify(const Channel& channel, const Endpoints& near) const;
  std::vector<std::string> credentials_for(const Channel& channel, const Endpoints& near,
                                           Globs& globs) const;

 private:
  bool is_declared(const Endpoint& place) const;
  bool is_exclusive(const Channel& channel, const Endpoints& near) const;

  const Workload& workload_;
  Matcher declared_;
  bool ignores_binaries_;
};

// The same for all ways that have this cause.
std::string_view fix_for(Cause cause);

// With `binaries` and `interpreters` filled in.
Way with_callers(Way way, const Entry& entry, const Settings& settings);

}  // namespace postern::authority
