// A chat stream's last event, which has its usage and no choices.
#pragma once

#include "filters/http/body.hpp"
#include "filters/http/message.hpp"

namespace postern::inference {

// For a client that did not ask for it, and may read `choices[0]` of every event. The body must
// have no content coding.
void drop_usage_event(Response& response, BodyPipe& body);

}  // namespace postern::inference
