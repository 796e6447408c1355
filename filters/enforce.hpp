// From what the rules say to what happens.
#pragma once

#include "filters/filter.hpp"

namespace postern {

// Notes the verdict. One that does not pass is a refusal, unless it is granted or waived.
// `what` starts the sentence, as in "mutation deleteRepository"; empty for the method and path.
Step enforce(const Call& call, const Verdict& verdict, std::string_view what = {});
// The same with the `info` of the call, or of one of its messages.
std::optional<Refusal> enforce(const Call& call, StreamInfo& info, const Verdict& verdict,
                               std::string_view what);

// Has a denial by the policy reviewed. True if the flow goes on, by a grant or a waiver.
bool is_waived(const Call& call, StreamInfo& info, const Refusal& denial);
// False if what the endpoint's rules do not allow would pass anyway.
bool are_rules_enforced(const Call& call);

}  // namespace postern
