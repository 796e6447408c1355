// `postern console`: one page for all of a user's sandboxes and servers.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "console/sources/inventory.hpp"

namespace postern::console {

// Calls `on_ready` with the page's URL, and serves until a signal ends it. Throws
// std::runtime_error if it cannot start.
void serve(const std::optional<std::string>& listen, Inventory::Options options,
           const std::function<void(const std::string& url)>& on_ready);

}  // namespace postern::console
