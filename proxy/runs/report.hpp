// A run's record as text and as JSON. All of it is printable.
#pragma once

#include "advisor/activity.hpp"
#include "sandbox/project/runs/record.hpp"

namespace postern {

// As an audit record has it, but for the Z.
std::string log_time(std::int64_t milliseconds);
// From the audit log, for the time of the run.
Activity activity_of(const runs::Record& run, const Policy& policy);
// For Record::activity, which outlasts the log.
std::string serialize(const Activity& activity);

// As in "run 3: claude (2026-12-25 15:00, 4 min 2 s, exit 0)".
std::string headline_of(const runs::Record& run);
// Indented lines on what it changed, pushed, reached and spent.
std::string details_of(const runs::Record& run, bool with_refusals);
std::vector<std::string> warnings_of(const runs::Record& run);
std::string json_of(const runs::Record& run);

// As in "1 file" and "2 files".
std::string counted(std::uint64_t count, std::string_view noun);
// The first few, and how many more there are.
std::string first_few(const std::vector<std::string>& items);

}  // namespace postern
