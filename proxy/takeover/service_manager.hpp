// What postern tells systemd, as sd_notify(3) describes it.
#pragma once

#include <string_view>

namespace postern::takeover {

// Does nothing unless NOTIFY_SOCKET is set.
void notify_service_manager(std::string_view state);

}  // namespace postern::takeover
