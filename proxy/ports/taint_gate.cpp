#include "proxy/ports/taint_gate.hpp"

#include <fmt/core.h>

#include "filters/taints/state.hpp"
#include "proxy/net/loop.hpp"

namespace postern {

std::optional<Refusal> why_port_is_closed(const WorkloadState& state, std::uint16_t port) {
  state.parts.shared->catch_up();
  const Taints::List held = state.parts.taints->held();
  if (!held) return std::nullopt;
  for (const Taint& taint : *held) {
    if (taint.open_ports.contains(port)) continue;
    return Refusal{Reason::tainted,
                   fmt::format("port {0} is closed by the taint '{1}', which the workload got from "
                               "{2}; to open it: postern taints --open-port {0}",
                               port, taint.name, describe_cause(taint))};
  }
  return std::nullopt;
}

Task<std::optional<Refusal>> check_port(const WorkloadState& state, std::uint16_t port) {
  if (const Future<bool> synchronized = state.parts.shared->synchronize()) {
    co_await await_callback<bool>([&](std::function<void(bool)> deliver) {
      synchronized->subscribe([deliver = std::move(deliver)] { deliver(true); });
    });
    if (!synchronized->value()) {
      co_return Refusal{Reason::store_unavailable,
                        "the store that has the workload's taints does not answer"};
    }
  }
  co_return why_port_is_closed(state, port);
}

}  // namespace postern
