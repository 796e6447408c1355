#include "advisor/offline.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/http/hop_by_hop.hpp"
#include "filters/tunnel.hpp"
#include "filters/upgrade/messages.hpp"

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

bool is_message_method(std::string_view method) {
  return iequals(method, websocket_text_method) || iequals(method, websocket_binary_method);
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

void authorize(const std::shared_ptr<const ConnectionAdmission>& admission, Request& request,
               const Probe& probe, Explanation& explanation) {
  const bool is_message = is_message_method(probe.method);
  BufferedBody body{is_message ? "" : probe.body, true};
  const Services services;
  NoExchange exchange;
  Driver driver(admission, {request, body, explanation.info, services, exchange});
  const Outcome outcome = driver.authorize();
  if (const Call* call = driver.call()) {
    explanation.endpoints = call->admission.endpoints;
    explanation.target = call->target;
  }
  if (std::holds_alternative<Undecided>(outcome)) return driver.refuse(undecided());
  if (!is_message || !std::holds_alternative<Allowed>(outcome) || !driver.are_read()) return;

  const bool is_text = iequals(probe.method, websocket_text_method);
  Message message{.is_text = is_text, .text = is_text ? probe.body : ""};
  if (std::holds_alternative<Undecided>(driver.authorize_message(message)))
    return driver.refuse(undecided());
  if (message.info.refusal() || !explanation.info.refusal())
    explanation.info = std::move(message.info);
}

}  // namespace

Result<Explanation, std::string> decide_offline(const std::shared_ptr<const Snapshot>& snapshot,
                                                const Workload& workload, const Probe& probe) {
  const auto url = Url::parse(probe.url);
  if (!url) return fmt::format("'{:.100}' is not an http:// or https:// URL", probe.url);
  Explanation explanation{.authority = Authority::parse(url->authority, default_port(url->secure))};
  if (!explanation.authority) {
    Decider(FlowKind::request, nullptr, explanation.info)
        .refuse(malformed("the request's host is not a valid name or address"));
    return explanation;
  }
  std::optional<Workload> tainted;
  if (!probe.taints.empty()) tainted.emplace(workload).assumed_taints = probe.taints;
  Applicant applicant{snapshot, tainted ? &*tainted : &workload, nullptr, probe.caller};
  if (snapshot->settings.identity == IdentityMode::off)
    applicant.caller.identity = Caller::Identity::unchecked;
  Request request = request_of(is_message_method(probe.method) ? handshake_of(probe) : probe, *url);
  const auto admission = std::make_shared<const ConnectionAdmission>(
      std::move(applicant), *explanation.authority, url->secure, &request);
  if (is_opaque(*admission)) {
    explanation.endpoints = admission->admission->endpoints;
    explanation.info = authorize_tunnel(admission);
  } else {
    authorize(admission, request, probe, explanation);
  }
  return explanation;
}

}  // namespace postern
