// The files of console/page, which are inside the binary.
#pragma once

#include <string_view>

#include "console/http/message.hpp"

namespace postern::console {

// Throws HttpError if there is no such file.
HttpReply page_file(std::string_view path);

}  // namespace postern::console
