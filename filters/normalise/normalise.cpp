// One reading of the host and path, for every other filter.
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/placeholder.hpp"
#include "filters/enforce.hpp"
#include "filters/rest/rest.hpp"

namespace postern {
namespace {

std::optional<Refusal> check_claim(std::string_view claim, std::uint16_t implied_port,
                                   const Authority& admitted) {
  if (claim == admitted.host && implied_port == admitted.port) return std::nullopt;
  const auto claimed = Authority::parse(claim, implied_port);
  if (!claimed) return malformed("the request's host is not a valid name or address");
  if (*claimed == admitted) return std::nullopt;
  return Refusal{
      Reason::authority_mismatch,
      fmt::format("the request names {}, on a connection to {}", claimed->text(), admitted.text())};
}

// RFC 9112, section 3.2.2, lets an absolute target override Host. Here both must agree.
std::optional<Refusal> settle_authority(const Call& call, Request& request) {
  const Authority& admitted = call.admission.authority;
  if (const auto url =
          request.target.starts_with('/') ? std::nullopt : Url::parse(request.target)) {
    if (auto refusal = check_claim(url->authority, default_port(url->secure), admitted))
      return refusal;
    request.target = url->target;
  }
  if (request.authority.empty()) {
    request.authority = admitted.in_url(call.secure);
  }
  if (auto refusal = check_claim(request.authority, admitted.port, admitted)) return refusal;
  if (request.authority != admitted.host) {
    // A signature may cover the port, so it stays as the client had it.
    const bool has_port = contains(request.authority, ":") && !request.authority.ends_with(']');
    request.authority = has_port ? admitted.text() : admitted.url_host();
  }
  return std::nullopt;
}

// Whether a server that takes `//` and `;` literally would still serve something that is allowed.
bool literal_reading_passes(const Call& call, std::string_view path) {
  return select_endpoint(call.admission, path, call.secure) == call.selection &&
         head_passes_at(call, path);
}

Step read_inspected_target(CallDraft draft) {
  const Call& call = draft.call;
  auto target = Target::parse(call.request.target);
  if (!target) return target.error();
  draft.target = std::move(*target);
  std::optional<std::string> with_placeholders;
  if (holds_placeholder(call.target.path, Escaping::path)) {
    with_placeholders = call.target.path;
    draft.target.path = path_for_rules(*with_placeholders, call.workload.credentials);
  }
  call.info.path = call.target.path;
  draft.selection = select_endpoint(call.admission, call.target.path, call.secure);
  const Endpoint* endpoint = call.selection.endpoint;
  if (endpoint != nullptr) {
    call.info.verdict.endpoint = endpoint;
    call.info.protocol = name_of(endpoint->protocol);
  }
  if (call.target.has_encoded_slash && endpoint != nullptr && !endpoint->allow_encoded_slash) {
    auto refusal =
        malformed("the path holds %2F, and the endpoint does not set allow_encoded_slash");
    // Where the policy has no endpoint, there is none that could have set it.
    Denial denial{Denial::Kind::rule, "", refusal};
    if (!is_waived(call, call.info, refusal) &&
        !(endpoint->entry->key.empty() && is_deferred(call, call.info, denial)))
      return refusal;
  }
  // Signed URLs and object keys need the client's own bytes, so those go out wherever that is safe.
  const auto& literal = call.target.literal_path;
  if (call.target.is_ambiguous || (literal && !literal_reading_passes(call, *literal))) {
    draft.request.target.replace(0, call.request.target.find('?'),
                                 with_placeholders.value_or(call.target.path));
  }
  return Continue{};
}

Step read_uninspected_target(CallDraft draft) {
  const Call& call = draft.call;
  const std::string_view target = call.request.target;
  const auto breaks_the_line = [](char c) { return is_control(c) || c == ' '; };
  if (!(target.starts_with('/') || target == "*") ||
      std::any_of(target.begin(), target.end(), breaks_the_line)) {
    return malformed("the target is not a path");
  }
  draft.target.path = cut(target, '?').first;
  call.info.verdict.kind = Verdict::Kind::allowed;
  return Continue{};
}

class Factory final : public FilterFactory {
  Step normalise(CallDraft draft) const override {
    const Call& call = draft.call;
    call.info.verdict.endpoint = call.admission.endpoints.front();
    if (!is_token(call.request.method)) return malformed("the method is not a token");
    if (iequals(call.request.method, "CONNECT"))
      return malformed("CONNECT works only on the explicit listener");
    if (auto refusal = settle_authority(call, draft.request)) return std::move(*refusal);
    return call.is_inspected() ? read_inspected_target(draft) : read_uninspected_target(draft);
  }
};

}  // namespace

const FilterFactory& normalise_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
