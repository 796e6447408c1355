#include "proxy/identity/socket_owner.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/identity/procfs.hpp"

namespace postern {
namespace {

ProcessInfo unknown(std::string why) { return {.why_unknown = std::move(why)}; }

}  // namespace

ProcessInfo owner_of(const std::vector<std::uint32_t>& sockets, const ProcessTable& processes,
                     Descriptions& descriptions) {
  if (sockets.empty())
    return unknown("its socket is closed, or in a network namespace that postern may not enter");
  std::optional<ProcessInfo> owner;
  for (const std::uint32_t socket : sockets) {
    const std::set<int> holders = processes.holders_of(socket);
    if (holders.empty()) return unknown("no process that postern may inspect holds its socket");
    for (const int pid : holders) {
      const auto [place, is_new] = descriptions.try_emplace(pid);
      if (is_new) place->second = describe_process(pid);
      const auto& holder = place->second;
      if (!holder) return unknown("a process that held its socket has ended");
      if (!owner) owner = holder;
      const std::string& first = owner->executables.front().path;
      const std::string& other = holder->executables.front().path;
      if (first != other)
        return unknown(fmt::format("{} and {} both hold its socket", first, other));
      // Copies of one program count as one, with only the ancestors that they all have.
      std::erase_if(owner->executables, [&](const Executable& executable) {
        return std::ranges::count(holder->executables, executable.path, &Executable::path) == 0;
      });
    }
  }
  return owner.value_or(ProcessInfo{});
}

}  // namespace postern
