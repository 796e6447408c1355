// A console marks its port, and no proxy leads a workload to a port that is marked. The mark is an
// abstract socket, so it holds for every user and state folder, and is never stale.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/descriptor.hpp"

namespace postern {

constexpr std::string_view console_port_refusal =
    "`postern console` listens on that port, and no workload may reach it";

// It lasts while the descriptor is open. After a failure, errno says why.
Descriptor mark_console_port(std::uint16_t port);
// Ask once a connection to loopback is made, since a console may start at any time before that.
// True if it cannot tell.
bool is_console_port(std::uint16_t port);

}  // namespace postern
