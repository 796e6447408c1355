#include "proxy/takeover/handover.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include <sys/socket.h>

#include "base/text.hpp"
#include "proxy/takeover/protocol.hpp"

namespace postern::takeover {
namespace {

bool send_batch(int socket, std::span<const int> numbers) {
  char mark = '+';
  alignas(cmsghdr) std::array<char, CMSG_SPACE(descriptors_per_batch * sizeof(int))> control{};
  iovec bytes{&mark, 1};
  const msghdr message{nullptr, 0, &bytes, 1, control.data(), CMSG_SPACE(numbers.size_bytes())};
  const cmsghdr head{CMSG_LEN(numbers.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(control.data(), &head, sizeof head);
  std::memcpy(&control[CMSG_LEN(0)], numbers.data(), numbers.size_bytes());
  return sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

}  // namespace

std::optional<std::string> objection_to(std::string_view argument, bool is_stopping) {
  const auto words = split(argument, ' ');
  if (words.size() < 3 || words[0] != protocol_version)
    return "its release hands over in another way, so stop it and start this one";
  if (words[2] != "always" && !is_stopping) return "it is not stopping";
  if (words[1] != network_namespace())
    return "it is in another network namespace, where its listeners would stay";
  return std::nullopt;
}

Task<bool> offer(Stream& successor, NamedDescriptors descriptors) {
  std::vector<int> numbers;
  std::string names;
  for (const auto& [name, descriptor] : descriptors) {
    numbers.push_back(descriptor.get());
    names.append(name).append("\n");
  }
  for (std::span<const int> left = numbers; !left.empty();) {
    const auto batch = left.first(std::min(left.size(), descriptors_per_batch));
    if (!send_batch(successor.descriptor(), batch)) {
      successor.write("no\nit cannot send its descriptors: " + error_text() + "\n");
      co_return false;
    }
    left = left.subspan(batch.size());
  }
  descriptors.clear();
  successor.write("ok\n" + names + "\n");
  LineReader reader(successor);
  // A deadline would leave two servers with the listeners, should the new one only be slow.
  const auto line = co_await reader.take_by(never);
  co_return line == "ready";
}

}  // namespace postern::takeover
