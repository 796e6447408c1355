// What runs have done that have not summed it up themselves, being at work or killed.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "advisor/activity.hpp"
#include "advisor/audit/reader.hpp"
#include "sandbox/project/runs/record.hpp"

namespace postern::console {

// Any thread may use it.
class RunActivity {
 public:
  // For Record::activity. It reads only what the log has gained since the last call.
  std::string of(const runs::Record& run);

 private:
  struct Tally {
    Activity activity;
    std::unique_ptr<AuditFile> log;
    std::string until;  // Empty while the run lasts.
  };

  std::mutex mutex_;
  std::map<std::pair<std::string, std::int64_t>, Tally> tallies_;  // By log and start.
};

}  // namespace postern::console
