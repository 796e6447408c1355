#include "proxy/control/commands.hpp"

#include "base/text.hpp"
#include "proxy/net/stream.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds timeout{60};
constexpr std::size_t max_question_bytes = 64;

Task<> reload(Stream& stream, Reloader& reloader) {
  const auto report = co_await await_callback<ReloadReport>(
      [&](auto deliver) { reloader.request(std::move(deliver)); });
  stream.write(report.is_applied ? "ok\n" : "no\n");
  for (const auto& line : report.lines) stream.write(printable(line) + "\n");
}

Task<> send_records(Stream& stream, AuditLog& audit_log, bool follow) {
  stream.write("ok\n");
  std::uint64_t cursor = 0;
  do {
    if (!stream.is_congested()) stream.write(audit_log.recent(cursor));
  } while (follow && co_await stream.fill_by(Clock::now() + tick) == Stream::Read::none_yet);
}

}  // namespace

Task<> serve_control(Descriptor socket, Reloader& reloader, AuditLog& audit_log) {
  Stream stream{AsyncFd(std::move(socket))};
  const Deadline deadline = Clock::now() + timeout;
  while (!contains(stream.input(), "\n")) {
    if (stream.input().size() > max_question_bytes ||
        co_await stream.fill_by(deadline) != Stream::Read::more)
      co_return;
  }
  const std::string word(cut(stream.input(), '\n').first);
  if (word == "reload") {
    co_await reload(stream, reloader);
  } else if (word == "log" || word == "follow") {
    co_await send_records(stream, audit_log, word == "follow");
  } else {
    stream.write("no\nthis server does not know that command\n");
  }
  co_await stream.flush(timeout);
}

}  // namespace postern
