#include "filters/rehearing.hpp"

#include "advisor/offline.hpp"
#include "filters/inference/inference.hpp"

namespace postern {
namespace {

bool rewrites_messages(const Call& call) {
  return call.selection.endpoint != nullptr &&
         call.selection.endpoint->credentials.rewrite_websocket;
}

}  // namespace

Rehearing::Rehearing(std::shared_ptr<const Pass> pass, const Call& first)
    : pass_(std::move(pass)),
      first_(first),
      request_(first.request),
      call_{pass_->context(), services_, first.exchange, first.id, request_, info_},
      chain_(call_) {}

// How a WebSocket's frames are read and rewritten was settled at its handshake.
std::optional<Refusal> Rehearing::check_messages() const {
  if (chain_.reads_messages() && !first_.chain->reads_messages()) {
    return Refusal{Reason::no_rule_matched, "the policy now inspects this WebSocket's messages"};
  }
  const bool has_same_keys =
      call_.snapshot.settings.fingerprints == first_.snapshot.settings.fingerprints;
  if (rewrites_messages(first_) && !(rewrites_messages(call_) && has_same_keys)) {
    return Refusal{Reason::credential_misuse,
                   "the credentials for this WebSocket's messages have changed"};
  }
  return std::nullopt;
}

std::optional<Refusal> Rehearing::decide() {
  auto refusal = decide_on_known_body(call_, first_.body, first_.body_is_whole);
  call_.body = std::string();
  if (!refusal) refusal = check_route_remains(first_, call_);
  if (!refusal && request_.is_upgrade) refusal = check_messages();
  first_.chain->defer_to(refusal ? nullptr : &chain_);
  return refusal;
}

}  // namespace postern
