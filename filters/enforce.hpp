// From what the rules say to what happens: the one place that knows audit mode.
#pragma once

#include "filters/filter.hpp"

namespace postern {

// Notes the verdict. One that does not pass is a refusal, unless the selected endpoint only audits.
// `what` starts the sentence, as in "mutation deleteRepository"; empty for the method and path.
Step enforce(Call& call, const Verdict& verdict, std::string_view what = {});
// The same for a WebSocket message, which has findings of its own.
std::optional<Refusal> enforce(const Call& call, StreamInfo& info, const Verdict& verdict,
                               std::string_view what);

}  // namespace postern
