// Whether a response's content coding is only for the journey, or a part of what the client wants.
#pragma once

#include "filters/http/decoder.hpp"

namespace postern {

// True if the client asked for this coding and the response is a text for it to read. False for a
// download, which some clients save as it arrives even though they send Accept-Encoding.
bool client_would_decode(const Request& request, const Response& response, Coding coding);

}  // namespace postern
