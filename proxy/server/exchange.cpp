#include "proxy/server/exchange.hpp"

#include <fmt/core.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "filters/chain.hpp"
#include "filters/credentials/places.hpp"
#include "filters/refusal_reply.hpp"
#include "filters/rehearing.hpp"
#include "proxy/server/audited_flow.hpp"
#include "proxy/server/relay.hpp"
#include "proxy/server/request_body.hpp"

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

// The pass for the host that a request is meant for. The first filter refuses a request that names
// any other.
Result<std::shared_ptr<const Pass>> find_pass(Client& client, const ConnectionTarget& target,
                                              const Request& request) {
  if (target.authority && (!target.may_be_named || request.authority.empty()))
    return client.pass_for(*target.authority, target.secure);
  const auto url = target.authority ? std::nullopt : Url::parse(request.target);
  if (!target.authority && !url)
    return malformed("this is a proxy's port: it takes CONNECT and absolute URLs");
  auto named = url ? Authority::parse(url->authority, default_port(url->secure))
                   : Authority::parse(request.authority, 0);
  if (!named) return malformed("the request's host is not a valid name or address");
  if (target.authority) named->port = target.authority->port;
  return client.pass_for(*named, url ? url->secure : target.secure);
}

class Exchange final : ExchangeControl, RevocationWatch, AuditedFlow {
 public:
  Exchange(Client& client, Downstream& downstream, Request& request)
      : RevocationWatch(client.worker.reloaded),
        AuditedFlow(client),
        worker_(client.worker),
        downstream_(downstream),
        request_(request) {}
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
  // What an admitted request has.
  struct Filtered {
    Call call;
    RequestBody body;
    Chain chain;
    std::unique_ptr<Rehearing> rehearing;

    explicit Filtered(Exchange& of)
        : call{of.pass_->context(), of.worker_.server.services, of, of.id_, of.request_, of.info_},
          body(of.downstream_, call, of.worker_.limits,
               {of.worker_.server.buffered_bytes, of.client_.source}),
          chain(call) {
      call.body_is_whole = !of.request_.has_body;
    }
  };

  Task<std::optional<Refusal>> forward(Filtered& filtered);
  Task<Step> supply(Filtered& filtered, Step need);
  Task<Ending> attempt(Filtered& filtered, Attempt& attempt, std::optional<Ending::Then> retry);
  Task<Ending> send_and_relay(Filtered& filtered, Attempt& attempt, Upstream& upstream);
  std::optional<Refusal> conclude(Step step);
  Task<> refuse(Reply reply);
  void send(const Reply& reply);
  Record record_of(const StreamInfo& info) const;
  Record describe() const override;

  std::optional<Refusal> check_revoked() override;
  void wake() override { woken.notify(); }
  void report(const StreamInfo& info) override { client_.record(record_of(info)); }
  bool hold(std::size_t bytes) override {
    held_.reset();
    return bytes == 0 || held_.emplace(worker_.server.buffered_bytes, client_.source).grow(bytes);
  }

  Worker& worker_;
  Downstream& downstream_;
  Request& request_;
  std::optional<Refusal> over_stream_limit_ = client_.begin_request();
  std::shared_ptr<const Pass> pass_;
  std::shared_ptr<const Pass> latest_pass_;  // Once a reload has had it judged again.
  StreamInfo info_;
  int status_ = 0;
  std::optional<std::uint64_t> response_length_;
  Traffic traffic_;
  bool has_ended_ = false;
  Filtered* filtered_ = nullptr;
  std::optional<ResourceLimit::Hold> held_;
};

Exchange::~Exchange() {
  const bool has_it_all = status_ != 0 && response_length_ == traffic_.received;
  if (!has_ended_ && !has_it_all)
    info_.set_refusal(worker_.stop.value_or(downstream_.fault().value_or(lost(Peer::client))));
  client_.end_request();
  record_end();
}

Record Exchange::record_of(const StreamInfo& info) const {
  Record record = client_.new_record(info, pass_.get());
  if (latest_pass_) record.policy_version = latest_pass_->snapshot->policy_version;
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
  const auto pass = find_pass(client_, target, request_);
  if (pass) pass_ = narrowed(*pass, request_);
  if (auto overruling = client_.refusal_of(target)) refusal = std::move(overruling);
  if (!refusal && !pass) refusal = pass.error();
  if (!refusal && !pass_->admission) refusal = pass_->admission.error();
  if (!refusal) refusal = over_stream_limit_;

  if (refusal) {
    info_.set_refusal(*refusal);
    send(refusal_reply(request_, *refusal, info_.policy(), id_));
  } else {
    Filtered filtered(*this);
    filtered_ = &filtered;
    try {
      refusal = co_await forward(filtered);
    } catch (const std::exception& error) {
      log_error(fmt::format("request {:016x} has failed: {}", id_, error.what()));
      refusal = Refusal{Reason::internal_error, "postern has failed, and its log says why"};
    }
    if (refusal) info_.set_refusal(*refusal);
    // Once a head has gone, the channel's reset is the only way left to say so.
    if (refusal && status_ == 0) co_await refuse(filtered.chain.format_error(*refusal));
  }
  has_ended_ = true;
}

// The exchange keeps the snapshot that it started under, but goes on only while the latest allows
// it.
std::optional<Refusal> Exchange::check_revoked() {
  if (next_check != never) return Clock::now() < next_check ? std::nullopt : info_.refusal;
  Filtered& filtered = *filtered_;
  if ((latest_pass_ ? latest_pass_ : pass_)->snapshot == worker_.snapshot) return std::nullopt;
  latest_pass_ =
      narrowed(client_.pass_for(pass_->destination.authority, pass_->destination.secure), request_);
  auto refusal = latest_pass_->objection_to(*pass_);
  if (!refusal) {
    filtered.rehearing = std::make_unique<Rehearing>(latest_pass_, filtered.call);
    refusal = filtered.rehearing->decide();
  }
  if (!refusal || status_ == 0 || !filtered.chain.close_gracefully(*refusal)) return refusal;
  info_.set_refusal(std::move(*refusal));
  next_check = Clock::now() + close_timeout;
  return std::nullopt;
}

Task<> Exchange::refuse(Reply reply) {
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

// Gets what a filter needs. Continue means that the filter can be asked again.
Task<Step> Exchange::supply(Filtered& filtered, Step need) {
  if (const auto* body = std::get_if<NeedBody>(&need)) {
    if (auto refusal = co_await filtered.body.read(*body)) co_return std::move(*refusal);
  } else if (const auto* wait = std::get_if<Wait>(&need)) {
    co_await await_callback<bool>(
        [&](auto deliver) { wait->subscribe([deliver] { deliver(true); }); });
  } else {
    co_return need;
  }
  co_return Continue{};
}

// For a Reply or a Refusal.
std::optional<Refusal> Exchange::conclude(Step step) {
  if (auto* refusal = std::get_if<Refusal>(&step)) return std::move(*refusal);
  if (!info_.refusal) info_.decision = Decision::allow;
  send(std::get<Reply>(step));
  return std::nullopt;
}

Task<std::optional<Refusal>> Exchange::forward(Filtered& filtered) {
  for (Step step; !continues(step = filtered.chain.decide());) {
    if (!continues(step = co_await supply(filtered, std::move(step))))
      co_return conclude(std::move(step));
  }
  if (auto refusal = filtered.body.read_arrived()) co_return refusal;

  const auto& chosen = filtered.call.destinations;
  const auto destinations = chosen.empty() ? std::span(&pass_->destination, 1) : std::span(chosen);
  std::optional<Ending::Then> retry;
  for (std::size_t index = 0;;) {
    Attempt one(request_, filtered.body, destinations[index], index);
    for (Step step; !continues(step = filtered.chain.prepare(one));) {
      if (!continues(step = co_await supply(filtered, std::move(step))))
        co_return conclude(std::move(step));
    }
    Ending ending = co_await attempt(filtered, one, retry);
    if (ending.then == Ending::Then::stop) co_return std::move(ending.failure);
    const bool can_replay = filtered.body.rewind();
    const bool is_worth_a_retry = ending.then == Ending::Then::again_in_http1
                                      ? retry != ending.then
                                      : ending.then == Ending::Then::same_again && !retry;
    retry = can_replay && is_worth_a_retry ? std::optional(ending.then) : std::nullopt;
    if (retry) continue;
    if (ending.failure) filtered.chain.on_failure(one, *ending.failure);
    if (!can_replay || ++index == destinations.size())
      co_return ending.failure.value_or(lost(Peer::origin));
  }
}

Task<Exchange::Ending> Exchange::attempt(Filtered& filtered, Attempt& attempt,
                                         std::optional<Ending::Then> retry) {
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
      .plain_http2 = downstream_.is_http2() && !pass_->destination.secure &&
                     filtered.call.destinations.empty() && !is_bound,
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
  co_return co_await send_and_relay(filtered, attempt, *upstream);
}

Task<Exchange::Ending> Exchange::send_and_relay(Filtered& filtered, Attempt& attempt,
                                                Upstream& upstream) {
  using enum Ending::Then;
  BodyPipe body(upstream);
  Relay relay(downstream_, upstream, worker_.limits, traffic_, *this);
  // A routed call's head is built anew, and trailers would go around that.
  relay.drops_request_trailers = !filtered.call.destinations.empty();
  relay.check_request_trailers = check_trailers;
  relay.on_response_trailers = [&](Headers& trailers) {
    filtered.chain.on_response_trailers(trailers);
  };
  if (attempt.head().has_body) {
    relay.start_upload(attempt.body().output());
  } else {
    upstream.finish({});
  }
  while (true) {
    auto head = upstream.take_head();
    if (!head) {
      const auto retry_hint = upstream.retry_hint();
      if (retry_hint == Upstream::RetryHint::needs_http1)
        co_return Ending{head.error(), again_in_http1};
      const bool is_safe =
          retry_hint == Upstream::RetryHint::unprocessed ||
          (retry_hint == Upstream::RetryHint::stale && is_idempotent(request_.method));
      co_return Ending{head.error(), is_safe ? same_again : next_destination};
    }
    if (!*head) {
      if (auto trouble = relay.check_before_response()) {
        co_return Ending{trouble, is_upstream_failure(trouble->reason) ? next_destination : stop};
      }
      co_await relay.wait_for_response();
      continue;
    }
    Response& response = **head;
    auto step = filtered.chain.on_response(attempt, response, body);
    if (auto* refusal = std::get_if<Refusal>(&step)) co_return Ending{std::move(*refusal)};
    if (std::holds_alternative<TryNext>(step)) co_return Ending{.then = next_destination};
    if (!response.is_interim() || downstream_.room() == Channel::Room::some)
      downstream_.send_head(response);
    if (response.is_interim()) continue;

    status_ = response.status;
    response_length_ = response.content_length;
    if (!response.is_upgrade) co_return Ending{co_await relay.download(body.output())};
    filtered.body.reopen();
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
