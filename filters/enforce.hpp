// From what the rules say to what happens.
#pragma once

#include "filters/filter.hpp"

namespace postern {

// Notes the verdict. One that does not pass, or that has an ask rule, is a refusal, unless it is
// granted, waived or deferred. `what` starts the sentence, as in "mutation deleteRepository"; empty
// for the method and path.
Step enforce(const Call& call, const Verdict& verdict, std::string_view what = {});
// The same with the `info` of the call, or of one of its messages.
std::optional<Refusal> enforce(const Call& call, StreamInfo& info, const Verdict& verdict,
                               std::string_view what);

// The same for a denial that a grant of the method and path does not lift. `detail` names it.
std::optional<Refusal> enforce(const Call& call, const Verdict& verdict, std::string_view what,
                               Denial::Kind kind, std::string_view detail);

// For `authorize` and `commit`: the call goes on only if a person allows this very request, once,
// for this `topic`. It gives the refusal back if nobody can be asked. Otherwise it is Continue, and
// the driver sees to the rest.
Step ask_person(const Call& call, Refusal refusal, std::string topic);
// True if the denial will be reviewed. The caller then goes on as if it had been lifted.
bool is_deferred(const Call& call, StreamInfo& info, Denial& denial);

// Has a denial by the policy reviewed. True if the flow goes on, by a grant or a waiver.
bool is_waived(const Call& call, StreamInfo& info, const Refusal& denial);
// False if what the endpoint's rules do not allow would pass anyway.
bool are_rules_enforced(const Call& call);

}  // namespace postern
