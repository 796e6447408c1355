// Writes HTTP/1.1 heads and framing afresh from the message model, with no I/O.
#pragma once

#include <string>

#include "filters/http/message.hpp"

namespace postern {

enum class Framing : std::uint8_t { none, length, chunked, until_close };

// Chunked unless the length is known and no trailers are announced.
Framing framing_of(const Head& head);

// RFC 9110, sections 9.3.1 and 9.3.5: with these methods a body has no defined meaning. An origin
// that leaves it unread would take it for the next request, so it is told that there is none.
bool must_be_last(const Request& request);

std::string write_request_head(const Request& request, Framing framing);
// `connection` is that field's value, or empty.
std::string write_response_head(const Response& response, Framing framing,
                                std::string_view connection);

std::string write_chunk_start(std::size_t size);
std::string write_last_chunk(const Headers& trailers);

}  // namespace postern
