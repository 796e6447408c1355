#include "proxy/takeover/inheritance.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/takeover/protocol.hpp"
#include "proxy/takeover/service_manager.hpp"

namespace postern::takeover {
namespace {

// The old server first finishes a reload, which may be fetching a credential.
constexpr std::chrono::seconds handover_timeout{60};
// A server that is suspended must not hold up an ordinary start for long.
constexpr std::chrono::seconds short_timeout{3};

struct OfferText {
  std::string text;
  std::vector<Descriptor> descriptors;
  bool is_late = false;
};

// False at the end of the connection.
bool receive_more(const Descriptor& link, OfferText& answer) {
  std::array<char, 4096> block;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(descriptors_per_batch * sizeof(int))> control{};
  iovec bytes{block.data(), block.size()};
  msghdr message{nullptr, 0, &bytes, 1, control.data(), control.size()};
  const ssize_t size = recvmsg(link.get(), &message, MSG_CMSG_CLOEXEC);
  if (size <= 0) return false;
  answer.text.append(block.data(), size);
  answer.text.erase(0, answer.text.find_first_not_of('+'));
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message)) {
    std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
    for (const int number : numbers) answer.descriptors.emplace_back(number);
  }
  return true;
}

OfferText receive_offer(const Descriptor& link, Deadline deadline) {
  OfferText answer;
  while (!answer.is_late && !answer.text.ends_with("\n\n")) {
    pollfd arrival{link.get(), POLLIN, 0};
    if (poll(&arrival, 1, static_cast<int>(tick.count())) <= 0) {
      answer.is_late = Clock::now() >= deadline;
    } else if (!receive_more(link, answer)) {
      break;
    }
  }
  return answer;
}

// The lines are "ok", the names, and two empty ones.
NamedDescriptors name_descriptors(OfferText answer) {
  const auto lines = split(answer.text, '\n');
  if (lines.size() != answer.descriptors.size() + 3)
    throw std::runtime_error("cannot take over: not all of the server's descriptors have arrived");
  NamedDescriptors named;
  for (Descriptor& one : answer.descriptors)
    named.emplace_back(lines[named.size() + 1], std::move(one));
  return named;
}

std::string explain_refusal(std::string_view why) {
  if (why.empty()) return "it does not answer";
  if (contains(why, "does not know that command"))
    return "it is a release that cannot hand over, so stop it and start this one";
  return std::string(why);
}

}  // namespace

Inheritance Inheritance::ask(const std::filesystem::path& state_dir, When when) {
  const bool insists = when == When::always;
  const std::string question = fmt::format("take-over {} {} {}\n", protocol_version,
                                           network_namespace(), insists ? "always" : "if-stopping");
  const Deadline deadline = Clock::now() + (insists ? handover_timeout : short_timeout);
  for (;; std::this_thread::sleep_for(tick)) {
    Inheritance inheritance;
    inheritance.link_ = connect_for_control(state_dir, SOCK_NONBLOCK);
    if (!inheritance) return {};
    send(inheritance.link_.get(), question.data(), question.size(), MSG_NOSIGNAL);
    OfferText answer = receive_offer(inheritance.link_, deadline);
    if (answer.text.starts_with("ok\n") && answer.text.ends_with("\n\n")) {
      inheritance.descriptors = name_descriptors(std::move(answer));
      return inheritance;
    }
    const bool is_refusal = answer.text.starts_with("no\n");
    const auto why = is_refusal ? cut(cut(answer.text, '\n').second, '\n').first : "";
    // Without a refusal it has just ended, or been taken over by another.
    if ((!is_refusal || why == ask_again) && Clock::now() < deadline) continue;
    if (!insists) return {};
    throw std::runtime_error(fmt::format("cannot take over from the server of {}: {}",
                                         state_dir.string(), explain_refusal(why)));
  }
}

Task<std::size_t> Inheritance::complete() {
  // Before the old one can end, which systemd would take for the end of the service.
  notify_service_manager(fmt::format("MAINPID={}", getpid()));
  Stream stream{AsyncFd(std::move(link_))};
  stream.write("ready\n");
  LineReader reader(stream);
  // If it has ended or is suspended, the listeners are all the more in need of a server.
  const auto line = (co_await reader.take_by(Clock::now() + short_timeout)).value_or("");
  log_info("took over from the server that had this state folder");
  co_return parse_unsigned(cut(line, ' ').second).value_or(0);
}

}  // namespace postern::takeover
