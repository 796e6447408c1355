#include "filters/git/replies.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/git/packet.hpp"
#include "filters/refusal_reply.hpp"

namespace postern::git {
namespace {

constexpr std::string_view push_result = "application/x-git-receive-pack-result";
// git cuts longer lines, and a push of many refs must not be answered at many times its size.
constexpr std::size_t max_sentence_bytes = 500;

std::string in_first_band(std::string_view data) {
  constexpr std::size_t room = max_packet_bytes - length_digits - 1;
  std::string packets;
  for (std::size_t at = 0; at < data.size(); at += room)
    packets += packet(fmt::format("\1{}", data.substr(at, room)));
  return packets.append(flush_packet);
}

}  // namespace

std::optional<Reply> rejection(const CommandReader& push, const Refusal& refusal) {
  // Before a large push git sends an empty one. If that fails, the real one never comes.
  if (push.commands().empty()) return Reply::of(200, push_result, "");
  if (!push.has_capability("report-status") && !push.has_capability("report-status-v2"))
    return std::nullopt;
  const std::string sentence = client_message(refusal).substr(0, max_sentence_bytes);
  std::string report = packet("unpack ok\n");
  for (const Command& command : push.commands())
    report += packet(fmt::format("ng {} {}\n", command.ref, sentence));
  report += flush_packet;
  Reply reply = Reply::of(200, push_result,
                          push.has_capability("side-band-64k") ? in_first_band(report) : report);
  reply.waits_for_request = true;
  return reply;
}

std::optional<Reply> refusal_reply(const Request& request, const Refusal& refusal) {
  const auto [path, query] = cut(request.target, '?');
  if (path.ends_with("/info/refs") && contains(query, "service=git-")) {
    return Reply::of(status_of(refusal.reason), "text/plain; charset=utf-8",
                     client_message(refusal) + "\n");
  }
  // Only git itself gets an error under status 200.
  if (is_denial(refusal.reason) &&
      request.headers.get("content-type") == "application/x-git-upload-pack-request" &&
      request.headers.get("user-agent").value_or("").starts_with("git/")) {
    return Reply::of(200, "application/x-git-upload-pack-result",
                     packet("ERR " + client_message(refusal)));
  }
  return std::nullopt;
}

}  // namespace postern::git
