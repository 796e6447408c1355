// From a client's socket to the process that holds it.
#pragma once

#include "proxy/identity/process_info.hpp"
#include "proxy/identity/process_table.hpp"

namespace postern {

// What has been read of each holder, for one batch of questions.
using Descriptions = std::map<int, std::optional<ProcessInfo>>;

// `sockets` are those that may be the client's. It is unknown unless one program holds them all.
ProcessInfo owner_of(const std::vector<std::uint32_t>& sockets, const ProcessTable& processes,
                     Descriptions& descriptions);

}  // namespace postern
