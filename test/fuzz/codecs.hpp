// The real HTTP codecs, each on one end of a socket pair, as functions between bytes and messages.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "filters/http/message.hpp"
#include "test/fuzz/harness.hpp"

namespace postern::fuzz {

enum class Version : bool { http1, http2 };

// One that has arrived to its end.
template <class Head>
struct Whole {
  Head head;
  std::string body;
  Headers trailers;
};

// The limits are small, so that inputs reach them. What postern wrote is read with the usual ones.
enum class Author : bool { peer, postern };

std::vector<Whole<Request>> read_requests(Version version, std::string_view bytes, Split split,
                                          Author author);
// These two are for the answer to a GET.
std::optional<Whole<Response>> read_response(Version version, std::string_view bytes, Split split,
                                             Author author);
std::string write_response(Version version, const Whole<Response>& response);
std::string write_request(Version version, const Whole<Request>& request);

}  // namespace postern::fuzz
