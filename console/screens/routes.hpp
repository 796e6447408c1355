// The API, by screen. docs/reference/console.md lists the parameters. Each may block, runs on any
// thread, and throws std::runtime_error with a sentence for a person.
#pragma once

#include "base/json/write.hpp"
#include "console/http/parameters.hpp"
#include "console/screens/context.hpp"

namespace postern::console {

using Route = boost::json::object(Context& context, const Parameters& parameters);

// answers.cpp
Route list_approvals, preview_answer, allow_question, allow_request, deny_question, revoke_grant;
// traffic.cpp, explain.cpp
Route list_traffic, search_logs, explain_record;
// runs.cpp
Route list_runs, show_diff, undo_run;
// authority.cpp
Route show_authority;

}  // namespace postern::console
