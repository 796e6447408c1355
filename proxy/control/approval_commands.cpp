#include "proxy/control/approval_commands.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

namespace postern::approvals {

std::string run_command(std::span<const ServedWorkload> workloads, std::string_view word,
                        std::string_view argument, std::uint32_t uid) {
  const auto order = argument.empty() ? Order{} : from_json<Order>(argument);
  if (!order) throw std::runtime_error("the command and the server are of different versions");
  if (word == "approvals") {
    std::string lines;
    for (const auto& [store, owner] : workloads) {
      Listing listing = owner;
      store->sync();
      store->fill(listing, !order->without_grants);
      lines.append(to_json(listing)).append("\n");
    }
    return lines;
  }
  const auto found = std::ranges::find_if(
      workloads, [&](const ServedWorkload& one) { return one.owner.workload == order->workload; });
  if (found == workloads.end())
    throw std::runtime_error(fmt::format("there is no workload '{:.60}'", order->workload));
  if (word == "deny") return to_json(found->store->deny(*order, uid)) + "\n";
  return to_json(found->store->allow(*order, found->owner, uid)) + "\n";
}

}  // namespace postern::approvals
