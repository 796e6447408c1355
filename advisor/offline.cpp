#include "advisor/offline.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/chain.hpp"
#include "filters/http/hop_by_hop.hpp"
#include "filters/rest/rest.hpp"
#include "filters/websocket/websocket.hpp"

namespace postern {
namespace {

Request request_of(const Probe& probe, const Url& url) {
  Request request{{.headers = probe.headers},
                  probe.method,
                  url.target,
                  std::string(probe.headers.get("host").value_or(url.authority))};
  request.headers.remove("host");
  request.headers.remove("content-length");
  if (!probe.body.empty()) request.set_body_length(probe.body.size());
  take_offers(request, drop_hop_by_hop(request.headers).upgrade);
  return request;
}

// The handshake that a message would have followed.
Probe handshake_of(Probe probe) {
  probe.method = "GET";
  probe.body.clear();
  probe.headers.set("Connection", "Upgrade");
  probe.headers.set("Upgrade", "websocket");
  probe.headers.set("Sec-WebSocket-Version", "13");
  probe.headers.set("Sec-WebSocket-Key", base64(std::string(16, 'k')));
  return probe;
}

void decide_after_handshake(Call& call, const Probe& probe) {
  const bool is_text = iequals(probe.method, websocket_text_method);
  Message message{.is_text = is_text, .text = is_text ? probe.body : ""};
  authorize_message(call, message);
  if (message.info.refusal || !call.info.refusal) {
    call.info = std::move(message.info);
  }
}

}  // namespace

std::optional<Refusal> decide_on_known_body(Call& call, std::string_view body, bool is_whole) {
  call.body_is_whole = !call.request.has_body;
  while (true) {
    Step step = call.chain->decide();
    if (auto* refusal = std::get_if<Refusal>(&step)) return std::move(*refusal);
    const auto* need = std::get_if<NeedBody>(&step);
    if (need == nullptr) {
      // In the server, these two wait until the request is being sent.
      auto refusal = check_upgrade_is_unread(call);
      return refusal || !is_whole ? refusal : judge_streamed_form(call, body);
    }
    const auto start = body.substr(0, need->limit);
    call.body_is_whole = is_whole && start.size() == body.size();
    if (!call.body_is_whole && !(need->start_is_enough && start.size() > call.body.size())) {
      if (is_whole) return too_large(*need);
      return Refusal{Reason::no_rule_matched,
                     "the policy now inspects a body that has already been sent"};
    }
    call.body = start;
  }
}

Result<Outcome, std::string> decide_offline(const std::shared_ptr<const Snapshot>& snapshot,
                                            const Workload& workload, const Probe& probe) {
  const auto url = Url::parse(probe.url);
  if (!url) return fmt::format("'{:.100}' is not an http:// or https:// URL", probe.url);
  Outcome outcome{.authority = Authority::parse(url->authority, default_port(url->secure))};
  if (!outcome.authority) {
    outcome.info.set_refusal(malformed("the request's host is not a valid name or address"));
    return outcome;
  }
  Caller caller = probe.caller;
  if (snapshot->settings.identity == IdentityMode::off)
    caller.identity = Caller::Identity::unchecked;
  const bool is_message = iequals(probe.method, websocket_text_method) ||
                          iequals(probe.method, websocket_binary_method);
  Request request = is_message ? request_of(handshake_of(probe), *url) : request_of(probe, *url);
  const auto pass =
      narrowed(std::make_shared<const Pass>(Pass::issue(snapshot, workload, std::move(caller),
                                                        *outcome.authority, url->secure)),
               request);
  if (pass->admission) outcome.endpoints = pass->admission->endpoints;
  if (!pass->admission || pass->is(Admission::Mode::opaque)) {
    outcome.info = pass->judge_tunnel();
    return outcome;
  }
  const Services services;
  NoExchange exchange;
  Call call{pass->context(), services, exchange, 0, request, outcome.info};
  {
    Chain chain(call);
    if (auto refusal =
            decide_on_known_body(call, is_message ? std::string_view() : probe.body, true)) {
      outcome.info.set_refusal(std::move(*refusal));
    } else if (is_message && chain.reads_messages()) {
      decide_after_handshake(call, probe);
    }
  }
  outcome.target = std::move(call.target);
  return outcome;
}

}  // namespace postern
