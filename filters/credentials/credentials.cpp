// Puts secrets in place of placeholders, where they are bound.
#include <algorithm>

#include <boost/range/algorithm_ext/erase.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/binding.hpp"
#include "filters/credentials/exclusive.hpp"
#include "filters/credentials/filling.hpp"
#include "filters/credentials/places.hpp"
#include "filters/credentials/resigner.hpp"
#include "filters/credentials/substitution.hpp"
#include "filters/masking/masking.hpp"
#include "filters/whole_body.hpp"

namespace postern {
namespace {

constexpr NeedBody rewritten_body{Endpoint::default_max_body_bytes,
                                  "request_body_credential_rewrite"};

const CredentialOptions& options_of(const Call& call) {
  static const CredentialOptions none;
  return call.selection.endpoint == nullptr ? none : call.selection.endpoint->credentials;
}

// Nothing for a body that is not rewritten.
std::optional<Escaping> escaping_of_body(const Call& call) {
  if (!options_of(call).rewrite_body || !call.request.has_body) return std::nullopt;
  const std::string type =
      lowercase(without_parameters(call.request.headers.get("content-type").value_or("")));
  if (type == "application/json" || type.ends_with("+json")) return Escaping::json;
  if (type == "application/x-www-form-urlencoded") return Escaping::query;
  return type.starts_with("text/") ? std::optional(Escaping::text) : std::nullopt;
}

Escaping escaping_of_message(std::string_view text) {
  const auto first = text.find_first_not_of(" \t\r\n");
  // Socket.IO puts digits before its JSON.
  const auto start = text.find_first_not_of("0123456789", first);
  const bool is_json = start != std::string_view::npos && contains("{[\"", text.substr(start, 1));
  return is_json ? Escaping::json : Escaping::text;
}

Result<Substitution> uses_of(const Call& call, const Message& message) {
  Substitution uses;
  if (!options_of(call).rewrite_websocket) return uses;
  if (auto refusal = uses.add_from(call, message.text, escaping_of_message(message.text)))
    return std::move(*refusal);
  return uses;
}

bool refuses_binary(const Call& call) {
  const auto is_here = [&](const Grant& grant) { return reach_of(grant, call) == Reach::here; };
  return std::ranges::any_of(call.workload.credentials, is_here) &&
         !allows_uninspected(call.admission);
}

// For a call that the operator has routed elsewhere, with that place's own key.
class NoPlaceholders : public Filter {
  Step prepare(const Call& /*call*/, Attempt& attempt) override {
    if (!holds_placeholder(attempt.head())) return Continue{};
    return Refusal{Reason::credential_misuse, "a placeholder may not be sent to this backend"};
  }
};

class Credentials : public Filter {
 public:
  // A credential that is bound to the call's host.
  struct Bound {
    const Grant* grant;
    bool is_here;  // And to its path and scheme.
    bool is_exclusive;

    const Credential& credential() const { return *grant->second; }
  };
  using BoundList = boost::container::small_vector<Bound, 4>;

  explicit Credentials(BoundList bound) : bound_(std::move(bound)) {}

 private:
  AuthorizeStep authorize(const Call& call) override {
    resigner_ = Resigner::of(call);
    if (auto refusal = check_head(call)) return std::move(*refusal);
    if (auto refusal = check_exclusive(call)) return std::move(*refusal);
    if (Step step = resigner_ ? resigner_->authorize(call) : check_body(call); !continues(step))
      return step;
    const std::string& method = call.request.method;
    const auto injects = [&](const Bound& bound) { return is_injected(call, bound); };
    if ((!uses_.empty() || std::ranges::any_of(bound_, injects)) &&
        (iequals(method, "TRACE") || iequals(method, "TRACK"))) {
      return Refusal{Reason::credential_misuse,
                     fmt::format("{} asks for an echo, so it may not carry a credential", method)};
    }
    return Continue{};
  }

  std::optional<Refusal> check_head(const Call& call) {
    const Grants& grants = call.workload.credentials;
    if (holds_placeholder(call.request.method, Escaping::text))
      return Refusal{Reason::credential_misuse, "a placeholder cannot be a method"};
    for (const Header header : call.request.headers) {
      if (!is_filled(header)) continue;
      fills_headers_ = true;
      if (auto refusal = uses_.add_from(call, header)) return refusal;
      if (auto refusal = check_places(header, grants)) return refusal;
    }
    fills_target_ = holds_placeholder(call.request.target, Escaping::query);
    if (fills_target_) {
      if (auto refusal = uses_.add_from(call, call.request.target, Escaping::query)) return refusal;
      if (auto refusal = check_places(call.request.target, grants)) return refusal;
    }
    for (const Bound& bound : bound_) {
      if (!is_injected(call, bound)) continue;
      auto refusal = is_optional(bound) ? check_use(call, bound.grant->first)
                                        : uses_.add(call, bound.grant->first);
      if (refusal) return refusal;
    }
    if (!resigner_ || resigner_->credential_name().empty()) return std::nullopt;
    return uses_.add(call, resigner_->credential_name());
  }

  // It covers the whole host, since a stranger's account is on a path of its own.
  const Bound* exclusive() const {
    const auto found =
        std::ranges::find_if(bound_, [](const Bound& one) { return one.is_exclusive; });
    return found == bound_.end() ? nullptr : &*found;
  }

  std::optional<Refusal> check_exclusive(const Call& call) const {
    const Bound* owner = exclusive();
    if (owner == nullptr) return std::nullopt;
    const Grants& grants = call.workload.credentials;
    auto where =
        find_foreign_credential(call.request, grants, resigner_ && resigner_->was_asked_for());
    for (const Bound& bound : bound_) {
      if (!where && bound.is_exclusive)
        where = find_foreign_in_places(call.request, bound.credential(), grants);
    }
    if (!where) return std::nullopt;
    return Refusal{
        Reason::credential_misuse,
        fmt::format("{} holds another credential, and {} is exclusive to {}{}", *where,
                    call.admission.authority.host, placeholder_prefix, owner->grant->first)};
  }

  Step check_body(const Call& call) {
    const auto place = escaping_of_body(call);
    if (!place) return Continue{};
    WholeBody body;
    if (Step step = body.read(call, rewritten_body); !continues(step)) return step;
    if (!holds_placeholder(body.text(), *place)) return Continue{};
    body_escaping_ = place;
    if (auto refusal = uses_.add_from(call, body.text(), *place)) return std::move(*refusal);
    return Continue{};
  }

  bool is_filled(Header header) const {
    return holds_placeholder(header) && !(resigner_ && is_replaced_by_signing(header.name));
  }

  // A placeholder in that header says more exactly what the client wants, such as Basic for git.
  static bool is_injected(const Call& call, const Bound& bound) {
    const auto& inject = bound.credential().inject;
    if (!inject || !bound.is_here) return false;
    const auto value = call.request.headers.get(inject->header);
    return !value || !holds_placeholder(Header{inject->header, *value});
  }

  // Until there is a login, requests go without it, and the origin's 401 has the client log in.
  static bool is_optional(const Bound& bound) { return bound.credential().login() != nullptr; }

  Step prepare(const Call& call, Attempt& attempt) override {
    attempt_ = &attempt;
    for (const Bound& bound : bound_) {
      if (!is_optional(bound) || !is_injected(call, bound) ||
          call.services.secrets->read(bound.credential()).state != Secrets::State::current) {
        continue;
      }
      if (auto refusal = uses_.add(call, bound.grant->first)) return std::move(*refusal);
    }
    if (Step step = uses_.fetch(call, attempt); !continues(step)) return step;
    // The host may have stored a secret that an earlier request brought.
    for (const Bound& bound : bound_) {
      const Credential& credential = bound.credential();
      if (credential.mask && !uses_.has(credential))
        mask(attempt, call.services.secrets->read(credential).value->patterns);
    }
    if (attempt.head().headers.has("cookie") && exclusive() != nullptr)
      drop_foreign_cookies(attempt.edit_head().headers, call.workload.credentials);
    if (!uses_.empty()) {
      // The body may wait, and the head can be filled only once.
      if (Step step = fill_body(call, attempt); !continues(step)) return step;
      if (auto refusal = fill_head(call, attempt.edit_head())) return std::move(*refusal);
    }
    return resigner_ ? resigner_->sign(call, attempt, uses_) : Continue{};
  }

  std::optional<Refusal> fill_head(const Call& call, Request& head) const {
    for (std::size_t index = 0; fills_headers_ && index < head.headers.size(); ++index) {
      if (!is_filled(head.headers[index])) continue;
      const auto value = uses_.fill(call, head.headers[index]);
      if (!value) return value.error();
      head.headers.set_value(index, *value);
    }
    for (const Bound& bound : bound_) {
      const auto& inject = bound.credential().inject;
      if (!inject || !is_injected(call, bound) || !uses_.has(bound.credential())) continue;
      std::string value = inject->before;
      value.append(uses_.value_of(bound.credential()).secret.reveal()).append(inject->after);
      head.headers.set(inject->header, value);
    }
    if (!fills_target_) return std::nullopt;
    const std::string_view target = head.target;
    const std::size_t path_length = cut(target, '?').first.size();
    const auto path =
        uses_.fill(call.workload.credentials, target.substr(0, path_length), Escaping::path);
    const auto query =
        uses_.fill(call.workload.credentials, target.substr(path_length), Escaping::query);
    if (!path || !query) return path ? query.error() : path.error();
    head.target = *path + *query;
    return std::nullopt;
  }

  Step fill_body(const Call& call, Attempt& attempt) {
    if (!body_escaping_) return Continue{};
    auto text = filling_.fill(call, uses_, call.body.bytes, *body_escaping_,
                              {coding_of(call.request.headers).value_or(Coding::identity),
                               rewritten_body, call.body.weight()});
    if (!text) return filling_.wait();
    if (!*text) return text->error();
    replace_body(attempt, std::move(**text));
    return Continue{};
  }

  // S3 serves an object in the coding that it was stored with, and clients check those very bytes.
  // Signing never puts a key into an object, so it needs no search, and any range of it may pass.
  ResponseStep on_response(const Call& call, Attempt& attempt, Response& response,
                           BodyPipe& /*body*/) override {
    if (resigner_ && resigner_->is_for_s3() && response.status / 100 == 2 &&
        response.headers.has("content-encoding")) {
      const Credential& keys = *call.workload.credentials.at(resigner_->credential_name());
      boost::range::remove_erase(attempt.masks(), uses_.value_of(keys).patterns);
    }
    return Continue{};
  }

  MessageStep authorize_message(const Call& call, Message& message) override {
    if (!message.is_text && refuses_binary(call)) {
      return Close{{Reason::credential_misuse,
                    "a credential is bound here, so binary messages need "
                    "allow_uninspected_credentials"}};
    }
    const auto uses = uses_of(call, message);
    return uses ? MessageStep(Continue{}) : Close{uses.error()};
  }

  MessageStep prepare_message(const Call& call, Message& message) override {
    if (!options_of(call).rewrite_websocket) return Continue{};
    const Escaping place = escaping_of_message(message.text);
    if (!message_uses_) {
      auto uses = filling_.find_uses(call, message.text, place);
      if (!uses) return filling_.wait();
      if (!*uses) return Close{uses->error()};
      if ((*uses)->empty()) return Continue{};
      message_uses_ = std::move(**uses);
    }
    Step fetched =
        filling_.is_under_way() ? Step(Continue{}) : message_uses_->fetch(call, *attempt_);
    if (auto* wait = std::get_if<Wait>(&fetched)) return std::move(*wait);
    if (!continues(fetched)) {
      return Close{{Reason::credential_unavailable, "a credential in the message has expired"},
                   CloseCode::try_again_later};
    }
    auto text =
        filling_.fill(call, *message_uses_, message.text, place, {.weight = message.text.size()});
    if (!text) return filling_.wait();
    message_uses_.reset();
    if (!*text) return Close{text->error()};
    return Replace{std::move(**text)};
  }

  BoundList bound_;
  Substitution uses_;
  std::unique_ptr<Resigner> resigner_;
  bool fills_headers_ = false;
  bool fills_target_ = false;
  std::optional<Escaping> body_escaping_;  // If the body holds a placeholder.
  Attempt* attempt_ = nullptr;
  Filling filling_;
  std::optional<Substitution> message_uses_;  // Of the message that is being prepared.
};

// A host is exempt only if each of its bindings says so.
bool is_exclusive(const Grant& grant, const Call& call) {
  const auto& bindings = grant.second->bindings;
  const auto binds_host = [&](const Binding& one) {
    return one.is_exclusive && one.fits(call.admission.authority);
  };
  return grant.second->exclusive && (bindings.empty() || std::ranges::any_of(bindings, binds_host));
}

bool asks_for_credentials(const Endpoint* endpoint) {
  const CredentialOptions& options = endpoint->credentials;
  return options.rewrite_body || options.rewrite_websocket || options.signing != Signing::none;
}

class Factory final : public FilterFactory {
  std::unique_ptr<Filter> make(const Call& call) const override {
    if (call.route.credentials == UpstreamRoute::Credentials::of_route)
      return std::make_unique<NoPlaceholders>();
    Credentials::BoundList bound;
    for (const Grant& grant : call.workload.credentials) {
      const Reach reach = reach_of(grant, call);
      if (reach != Reach::other_host)
        bound.push_back({&grant, reach == Reach::here, is_exclusive(grant, call)});
    }
    if (bound.empty() && std::ranges::none_of(call.admission.endpoints, asks_for_credentials) &&
        !holds_placeholder(call.request)) {
      return nullptr;
    }
    return std::make_unique<Credentials>(std::move(bound));
  }

  ResponseStage response_stage() const override { return ResponseStage::before_masking; }

  std::optional<Refusal> check_request_trailers(const Headers& trailers) const override {
    return check_trailers(trailers);
  }

  std::optional<Refusal> check_tunnel(const Context& context) const override {
    return check_uninspected(context.workload, context.admission);
  }

  bool reads_messages(const Call& call) const override {
    return options_of(call).rewrite_websocket || refuses_binary(call);
  }

  // The values for a WebSocket's messages were chosen at its handshake.
  std::optional<Refusal> check_revoked(const Call& running, const Call& newer,
                                       const Destination* /*destination*/) const override {
    if (!running.request.is_upgrade || !options_of(running).rewrite_websocket) return std::nullopt;
    if (options_of(newer).rewrite_websocket &&
        running.snapshot.settings.fingerprints == newer.snapshot.settings.fingerprints)
      return std::nullopt;
    return Refusal{Reason::credential_misuse,
                   "the credentials for this WebSocket's messages have changed"};
  }
};

}  // namespace

const FilterFactory& credentials_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
