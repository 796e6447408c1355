// S3's `aws-chunked` content coding, whose framing and trailers are inside the body.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "filters/http/message.hpp"

namespace postern::sigv4 {

struct Unchunked {
  std::string payload;
  Headers checksums;  // From the trailers.
};

// Drops the chunks' signatures. Nothing if the framing is wrong.
std::optional<Unchunked> unchunk(std::string_view body);

// Whether it has the length and the checksums that the head promised. S3 checks both, and cannot
// once the upload is a plain one.
bool is_as_declared(const Unchunked& plain, const Headers& headers);

// Makes the head that of a plain upload with these checksums.
void describe_unchunked(Request& head, const Headers& checksums);

}  // namespace postern::sigv4
