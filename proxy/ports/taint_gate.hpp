// A taint closes `publish` and `host_ports`, until a person opens a port again.
#pragma once

#include <optional>

#include "filters/workload_state.hpp"
#include "policy/refusal.hpp"
#include "proxy/net/task.hpp"

namespace postern {

// Why the port is closed, as far as this machine knows.
std::optional<Refusal> why_port_is_closed(const WorkloadState& state, std::uint16_t port);
// The same, after asking the store, if there is one. For bytes that have just been read.
Task<std::optional<Refusal>> check_port(const WorkloadState& state, std::uint16_t port);

}  // namespace postern
