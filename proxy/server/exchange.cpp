#include "proxy/server/exchange.hpp"

#include <fmt/core.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "filters/refusal_reply.hpp"
#include "proxy/server/driven_flow.hpp"
#include "proxy/server/request_body.hpp"
#include "proxy/server/upload_guard.hpp"

namespace postern {
namespace {

constexpr std::chrono::milliseconds close_timeout{300};

// RFC 9110, section 9.2.2.
bool is_idempotent(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "PUT" ||
         method == "DELETE";
}

// For the record of a target that no filter has read. Its other parts can hold secrets.
std::string_view path_in(std::string_view target) {
  target = target.substr(0, target.find_first_of("?#"));
  if (target.starts_with('/')) return target;
  const auto url = Url::parse(target);
  if (!url) return {};
  const auto path = target.substr(target.find("//") + 2 + url->authority.size());
  return path.empty() ? "/" : path;
}

// For the host that a request is meant for. The first filter refuses a request that names any
// other.
Result<std::shared_ptr<const ConnectionAdmission>> find_admission(Client& client,
                                                                  const ConnectionTarget& target,
                                                                  const Request& request) {
  if (target.authority && (!target.may_be_named || request.authority.empty()))
    return client.admission_for(*target.authority, target.secure, &request);
  const auto url = target.authority ? std::nullopt : Url::parse(request.target);
  if (!target.authority && !url)
    return malformed("this is a proxy's port: it takes CONNECT and absolute URLs");
  auto named = url ? Authority::parse(url->authority, default_port(url->secure))
                   : Authority::parse(request.authority, 0);
  if (!named) return malformed("the request's host is not a valid name or address");
  if (target.authority) named->port = target.authority->port;
  return client.admission_for(*named, url ? url->secure : target.secure, &request);
}

class Exchange final : DrivenFlow {
 public:
  Exchange(Client& client, Downstream& downstream, Request& request)
      : DrivenFlow(client),
        downstream_(downstream),
        request_(request),
        buffered_{.is_whole = !request.has_body},
        body_(downstream, request, buffered_, worker_.limits,
              {worker_.server.buffered_bytes, client.source}) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  Task<> run(const ConnectionTarget& target, std::optional<Refusal> refusal);

 private:
  // How an attempt has ended.
  struct Ending {
    enum class Then : std::uint8_t { stop, same_again, again_in_http1, next_destination };
    std::optional<Refusal> failure;
    Then then = Then::stop;
  };

  // These leave a refusal with the driver.
  Task<> forward();
  Task<bool> settle(Outcome outcome, std::function<Outcome()> ask_again);

  Task<Ending> attempt(Attempt& attempt, std::optional<Ending::Then> retry);
  Task<Ending> send_and_relay(Attempt& attempt, Upstream& upstream);
  Task<> describe_refused();
  Task<> send_error(Reply reply);
  void send(const Reply& reply);
  Record record_of(const StreamInfo& info) const;
  Record describe() const override;

  bool is_all_read() const { return buffered_.is_whole && !request_.is_upgrade; }
  std::optional<Refusal> check_before_attempt();
  std::optional<Refusal> check_revoked() override;
  void report(const StreamInfo& info) override { client_.record(record_of(info)); }

  Downstream& downstream_;
  Request& request_;
  std::optional<Refusal> over_stream_limit_ = client_.begin_request();
  BufferedBody buffered_;
  RequestBody body_;
  int status_ = 0;
  std::optional<std::uint64_t> response_length_;
  bool has_ended_ = false;
};

Exchange::~Exchange() {
  const bool has_it_all = status_ != 0 && response_length_ == traffic_.received;
  if (driver_ && !has_ended_ && !has_it_all)
    driver_->refuse(worker_.stop.value_or(downstream_.fault().value_or(lost(Peer::client))));
  if (driver_) driver_->finish();
  client_.end_request();
  record_end();
  driver_.reset();
}

Record Exchange::record_of(const StreamInfo& info) const {
  Record record = new_record(info);
  record.method = info.method.empty() ? request_.method : info.method;
  record.path = info_.path.empty() ? path_in(request_.target) : info_.path;
  record.duration = Clock::now() - began;
  return record;
}

Record Exchange::describe() const {
  Record record = record_of(info_);
  record.status = status_;
  record.traffic = traffic_;
  return record;
}

Task<> Exchange::run(const ConnectionTarget& target, std::optional<Refusal> refusal) {
  auto admission = find_admission(client_, target, request_);
  if (auto overruling = client_.refusal_of(target)) refusal = std::move(overruling);
  if (!admission) {
    if (!refusal) refusal = admission.error();
    Decider(FlowKind::request, nullptr, info_).refuse(*refusal);
    send(refusal_reply(request_, {*refusal, "", id_}));
    co_return;
  }

  start_driver(std::move(*admission), request_, buffered_, FlowKind::request);
  if (!refusal) refusal = over_stream_limit_;
  if (refusal) driver_->refuse(*refusal);
  try {
    if (!refusal) co_await forward();
  } catch (const std::exception& error) {
    log_error(fmt::format("request {:016x} has failed: {}", id_, error.what()));
    driver_->refuse({Reason::internal_error, "postern has failed, and its log says why"});
  }
  // Once a head has gone, the channel's reset is the only way left to say so.
  if (driver_->refusal() && status_ == 0) {
    co_await describe_refused();
    co_await send_error(driver_->format_error(*driver_->refusal()));
  }
  has_ended_ = true;
}

Task<> Exchange::describe_refused() {
  if (request_.method != "POST" || !driver_->was_refused_unread() ||
      !is_denial(driver_->refusal()->reason))
    co_return;
  co_await body_.peek();
  for (const FilterFactory* filter : all_filters())
    filter->describe_refused(request_, buffered_, info_);
}

// Before anything is resolved or dialled. A request that was left to finish because it had been
// sent is judged afresh if it is to be sent again.
std::optional<Refusal> Exchange::check_before_attempt() {
  if (std::exchange(request_.is_sent, false) &&
      &driver_->latest_admission() != &driver_->admission())
    return reauthorize_anyway(&request_);
  return check_revoked();
}

std::optional<Refusal> Exchange::check_revoked() {
  if (next_check != never) return Clock::now() < next_check ? std::nullopt : driver_->refusal();
  auto refusal = reauthorize(&request_);
  if (!refusal || status_ == 0 || !driver_->close_gracefully(*refusal)) return refusal;
  next_check = Clock::now() + close_timeout;
  return std::nullopt;
}

Task<> Exchange::send_error(Reply reply) {
  while (reply.waits_for_request) {
    const auto piece = downstream_.take();
    if (!piece || piece->is_end()) break;
    if (piece->has_bytes()) continue;
    const Deadline deadline = Clock::now() + worker_.limits.linger_timeout;
    if (!co_await wait_until(deadline, &downstream_.arrival())) break;
  }
  send(reply);
}

void Exchange::send(const Reply& reply) {
  // A body that has all arrived is dropped, which lets the connection go on.
  for (auto piece = downstream_.take(); piece && piece->has_bytes();) piece = downstream_.take();
  status_ = reply.head.status;
  downstream_.send_reply(reply);
}

// Reads the body, or waits, until a phase is decided. True if it is allowed.
Task<bool> Exchange::settle(Outcome outcome, std::function<Outcome()> ask_again) {
  while (const auto* undecided = std::get_if<Undecided>(&outcome)) {
    if (!undecided->body) {
      co_await wait_until(driver_->deadline(), &woken, &rules_changed);
    } else if (const Deadline deadline = driver_->deadline(); deadline != never) {
      const auto read = co_await finish_by(deadline, body_.read(*undecided->body));
      if (read && *read) driver_->refuse(**read);
    } else if (const auto refusal = co_await body_.read(*undecided->body)) {
      driver_->refuse(*refusal);
    }
    check_revoked();
    outcome = ask_again();
  }
  if (const auto* reply = std::get_if<Reply>(&outcome)) send(*reply);
  co_return is_allowed(outcome);
}

Task<> Exchange::forward() {
  const auto authorize = [this] { return driver_->authorize(); };
  if (Outcome first = authorize();
      !is_allowed(first) && !co_await settle(std::move(first), authorize))
    co_return;
  if (const auto refusal = body_.read_arrived()) co_return driver_->refuse(*refusal);
  if (request_.has_body) check_revoked();
  const auto commit = [this] { return driver_->commit(); };
  if (Outcome first = commit(); !is_allowed(first) && !co_await settle(std::move(first), commit))
    co_return;

  std::optional<Ending::Then> retry;
  for (std::size_t turn = 0;;) {
    if (check_before_attempt()) co_return;
    UploadGuard guarded(body_, *driver_, worker_.snapshot, *this,
                        request_.is_upgrade ? nullptr : &request_.is_sent);
    Attempt one = driver_->make_attempt(is_all_read() ? static_cast<Body&>(body_) : guarded, turn);
    const auto prepare = [&] { return driver_->prepare(one); };
    if (Outcome first = prepare();
        !is_allowed(first) && !co_await settle(std::move(first), prepare))
      co_return;
    const Ending ending = co_await attempt(one, retry);
    if (ending.then == Ending::Then::stop) {
      if (ending.failure) driver_->refuse(*ending.failure);
      co_return;
    }
    const bool can_replay = body_.rewind();
    const bool is_worth_a_retry = ending.then == Ending::Then::again_in_http1
                                      ? retry != ending.then
                                      : ending.then == Ending::Then::same_again && !retry;
    retry = can_replay && is_worth_a_retry ? std::optional(ending.then) : std::nullopt;
    if (retry) continue;
    if (ending.failure) driver_->on_failure(one, *ending.failure);
    if (!can_replay || one.is_last())
      co_return driver_->refuse(ending.failure.value_or(lost(Peer::origin)));
    ++turn;
  }
}

Task<Exchange::Ending> Exchange::attempt(Attempt& attempt, std::optional<Ending::Then> retry) {
  const Request& head = attempt.head();
  if (must_record_first() && !retry) {
    if (auto refusal = co_await record_first()) co_return Ending{std::move(refusal)};
  }
  const PoolKey key = client_.pool_key(attempt.destination(), head);
  // HTTP/2 has no connection-bound authentication.
  const bool is_bound = key.owner != 0;
  const ConnectionOptions options{
      .http1 = head.is_upgrade || retry == Ending::Then::again_in_http1 ||
               (is_bound && key.destination.secure),
      .plain_http2 = downstream_.is_http2() && !key.destination.secure &&
                     !driver_->call()->route.rebuilds_head && !is_bound,
      .new_connection = retry == Ending::Then::same_again,
      .only_one_try = retry || !is_idempotent(head.method)};
  auto upstream = worker_.pool.reuse(key, options);
  if (!upstream) {
    auto connected = co_await worker_.pool.connect(key, options);
    if (!connected) co_return Ending{connected.error(), Ending::Then::next_destination};
    upstream = std::move(*connected);
  }
  if (auto refusal = check_revoked()) co_return Ending{std::move(refusal)};
  upstream->send_head(head);
  request_.is_sent = is_all_read();
  co_return co_await send_and_relay(attempt, *upstream);
}

Task<Exchange::Ending> Exchange::send_and_relay(Attempt& attempt, Upstream& upstream) {
  using enum Ending::Then;
  BodyPipe body(upstream);
  Relay relay(downstream_, upstream, worker_.limits, traffic_, *this);
  relay.on_request_trailers = [this](Headers& fields) {
    return driver_->check_request_trailers(fields);
  };
  relay.on_response_trailers = [this](Headers& fields) { driver_->on_response_trailers(fields); };
  if (attempt.head().has_body) {
    relay.start_upload(attempt.body().output());
  } else {
    upstream.finish({});
  }
  while (true) {
    auto head = upstream.take_head();
    if (!head) {
      using enum Upstream::RetryHint;
      const auto hint = upstream.retry_hint();
      if (hint == needs_http1) co_return Ending{head.error(), again_in_http1};
      const bool is_safe = hint == unprocessed || (hint == stale && is_idempotent(request_.method));
      co_return Ending{head.error(), is_safe ? same_again : next_destination};
    }
    if (!*head) {
      if (auto failure = relay.check_before_response())
        co_return Ending{failure, is_upstream_failure(failure->reason) ? next_destination : stop};
      co_await relay.wait_for_response();
      continue;
    }
    Response& response = **head;
    ResponseOutcome outcome;
    while (std::holds_alternative<Undecided>(outcome =
                                                 driver_->on_response(attempt, response, body))) {
      co_await relay.wait_for_filter();
      if (auto refusal = relay.check_upload_and_rules()) co_return Ending{std::move(refusal)};
    }
    if (auto* refusal = std::get_if<Refusal>(&outcome)) co_return Ending{std::move(*refusal)};
    if (std::holds_alternative<TryNext>(outcome)) co_return Ending{.then = next_destination};
    if (!response.is_interim() || downstream_.room() == Channel::Room::some)
      downstream_.send_head(response);
    if (response.is_interim()) continue;

    status_ = response.status;
    response_length_ = response.content_length;
    if (!response.is_upgrade) co_return Ending{co_await relay.download(body.output())};
    body_.reopen();
    co_return Ending{co_await relay.tunnel(attempt.body().output(), body.output())};
  }
}

}  // namespace

Task<> exchange(Client& client, const ConnectionTarget& target, Downstream& downstream,
                Request& request, std::optional<Refusal> refusal) {
  Exchange one(client, downstream, request);
  co_await one.run(target, std::move(refusal));
}

}  // namespace postern
