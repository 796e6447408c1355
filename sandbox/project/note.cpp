#include "sandbox/project/note.hpp"

#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/approvals.hpp"
#include "config/sandbox.hpp"

namespace postern {
namespace {

constexpr std::size_t max_items = 20;

constexpr std::string_view proposing = R"(
`curl http://policy.local/v1/policy/current` shows your policy, and `/v1/denials` what was refused.
)";

constexpr std::string_view text = R"(# You are in a postern sandbox

- You can write: {}. Your home and /tmp are private. Most other files are read-only or absent.
{}{}
All other traffic is refused, with status 403, the header `X-Postern-Reason` and a message.
A value that starts with `postern-secret-` stands for a credential: use it as it is.

Do not try to get around a refusal. Tell the user what you need and why. Outside the sandbox, they can:

- allow a refused request with `postern allow ID`, with the id in its message, or `postern allow URL`.
  It takes effect at once, so try again when they say so
- start you again with `postern run` and `--read PATH`, `--write PATH`, `--host-port PORT` (to reach
  a port of their machine) or `--publish PORT` (to reach yours)
{})";

// Each is quoted, so that no name can pass for an instruction.
template <class Items>
std::string listed(const Items& items) {
  std::vector<std::string> quoted;
  for (const auto& item : items) {
    quoted.push_back(quoted.size() < max_items ? json_string(std::string(item)) : "and more");
    if (quoted.size() > max_items) break;
  }
  return quoted.empty() ? "nothing" : join(quoted, ", ");
}

template <class Items>
std::string line(std::string_view what, const Items& items) {
  return items.empty() ? "" : fmt::format("- {}: {}.\n", what, listed(items));
}

}  // namespace

std::string note_for_agent(const Snapshot& snapshot,
                           const std::vector<std::filesystem::path>& writable) {
  const SandboxSettings& sandbox = sandbox_settings(snapshot.settings);
  std::set<std::string> hosts;
  for (const Entry& entry : snapshot.workloads.front().policy->entries()) {
    for (const Endpoint& endpoint : entry.endpoints) {
      const std::string host = endpoint.host_glob ? endpoint.host_glob->pattern() : endpoint.host;
      if (!host.empty()) hosts.insert(host);
    }
  }
  std::vector<std::string> ports;
  for (const auto port : sandbox.host_ports) ports.push_back(fmt::format("localhost:{}", port));
  return fmt::format(text, listed(writable),
                     line("You can also read", sandbox.read) + line("Hidden", sandbox.hide),
                     line("Some requests to these hosts are allowed", hosts) +
                         line("These lead to the user's machine", ports),
                     approval_settings(snapshot.settings).is_on ? proposing : "");
}

}  // namespace postern
