#include "proxy/store/connection.hpp"

#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

using Kind = StoreReply::Kind;

bool is_message(const StoreReply& reply) {
  return reply.items.size() == 3 && reply.items[0].text == "message";
}

}  // namespace

Task<Result<std::unique_ptr<StoreConnection>, std::string>> StoreConnection::open(
    const StoreSettings& settings, Dialler& dialler, const Secret& password) {
  const Destination destination{.authority = settings.server, .secure = settings.secure};
  auto stream =
      co_await finish_by(Clock::now() + settings.timeout, dialler.dial(destination, Alpn::nothing));
  if (!stream) co_return std::string("connecting took too long (store.timeout)");
  if (!*stream) co_return stream->error().message;
  auto connection = std::make_unique<StoreConnection>(std::move(**stream), settings.timeout);
  if (!password.empty()) {
    std::vector<std::string> command{"AUTH", std::string(password.reveal())};
    if (!settings.user.empty()) command.insert(command.begin() + 1, settings.user);
    // The error is not passed on, since a server that does not know AUTH quotes its arguments.
    if (const auto answer = co_await connection->ask(std::move(command)); !answer) {
      co_return connection->failure().empty() ? "it does not accept the user and password"
                                              : connection->failure();
    }
  }
  if (settings.database != 0) {
    std::vector<std::string> command{"SELECT", std::to_string(settings.database)};
    if (const auto answer = co_await connection->ask(std::move(command)); !answer)
      co_return answer.error().message;
  }
  co_return std::move(connection);
}

StoreConnection::StoreConnection(std::unique_ptr<Stream> stream, Duration timeout)
    : stream_(std::move(stream)), timeout_(timeout), reading_(keep_reading()) {
  reading_.start(changed_);
}

void StoreConnection::send(const std::vector<std::string>& command, OnResult done) {
  if (!failure_.empty()) return done(StoreError{failure_});
  stream_->write(format_store_command(command));
  pending_.push_back({std::move(done), Clock::now() + timeout_});
  if (pending_.size() == 1) sent_.notify();
}

Task<StoreResult> StoreConnection::ask(std::vector<std::string> command) {
  const auto answer = std::make_shared<std::optional<StoreResult>>();
  send(command, [answer](StoreResult result) { *answer = std::move(result); });
  while (!*answer) co_await changed_;
  co_return std::move(**answer);
}

void StoreConnection::fail(std::string why) {
  if (!failure_.empty()) return;
  failure_ = std::move(why);
  for (const Pending& one : std::exchange(pending_, {})) one.done(StoreError{failure_, true});
  changed_.notify();
}

void StoreConnection::deliver(StoreReply reply) {
  if (on_message && is_message(reply)) return on_message(reply.items[2].text);
  const std::string error = fmt::format("it says: {:.200}", printable(reply.text));
  if (pending_.empty()) return fail(reply.kind == Kind::error ? error : "it answers unasked");
  const OnResult done = std::move(pending_.front().done);
  pending_.pop_front();
  done(reply.kind == Kind::error ? StoreResult(StoreError{error}) : StoreResult(std::move(reply)));
}

Task<> StoreConnection::keep_reading() {
  while (failure_.empty()) {
    const auto read = stream_->fill();
    replies_.feed(stream_->input());
    stream_->consume(stream_->input().size());
    auto reply = replies_.next();
    for (; reply && *reply && failure_.empty(); reply = replies_.next()) {
      deliver(std::move(**reply));
      changed_.notify();
    }
    const Deadline deadline = pending_.empty() ? never : pending_.front().deadline;
    if (!reply) {
      fail(reply.error());
    } else if (read == Stream::Read::closed || read == Stream::Read::broken) {
      fail("it has closed the connection");
    } else if (Clock::now() >= deadline) {
      fail("it has not answered in time (store.timeout)");
    } else if (read == Stream::Read::none_yet) {
      co_await wait_until(deadline, &stream_->readable(), &sent_);
    }
  }
}

}  // namespace postern
