// Bytes that are relayed unread pass the chain as a call too.
#pragma once

#include "filters/connection_admission.hpp"

namespace postern {

// What stands for a tunnel's request. It is never sent.
Request tunnel_request(const Authority& authority);

// The pure half of the decision on one.
StreamInfo authorize_tunnel(std::shared_ptr<const ConnectionAdmission> admission);
// What a tunnel that is denied could hope for.
Prospect prospect_of_tunnel(std::shared_ptr<const ConnectionAdmission> admission);

}  // namespace postern
