// Keeps the tokens of a client's own OAuth login, and gives the client placeholders.
#include <ctime>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/binding.hpp"
#include "filters/credentials/substitution.hpp"
#include "filters/detached_chain.hpp"
#include "filters/login/placeholders.hpp"
#include "filters/login/token_call.hpp"
#include "filters/login/token_request.hpp"
#include "filters/masking/masking.hpp"
#include "filters/response_coding.hpp"
#include "filters/whole_body.hpp"

namespace postern {
namespace login {
namespace {

using GrantList = std::vector<const Grant*>;

constexpr NeedBody token_request{max_body_bytes, "a token request's limit"};

const FromLogin& source_of(const Grant& grant) { return *grant.second->login(); }

Refusal misuse(std::string message) { return {Reason::credential_misuse, std::move(message)}; }

// RFC 6749, section 5.2.
Reply oauth_error(std::string_view code, std::string_view description) {
  const Fields error{{{"error", code}, {"error_description", description}}};
  return Reply::of(400, error.content_type(), error.serialize());
}

// As the filters before this one have left it.
Result<std::string> body_of(Attempt& attempt) {
  std::string text;
  if (!attempt.head().has_body) return text;
  // It is read at once, and `authorize` has found it short.
  decode_body(coding_of(attempt.head().headers).value_or(Coding::identity), attempt.body(),
              detached_exchange());
  while (true) {
    const auto piece = attempt.body().output().take();
    if (!piece) return piece.error();
    if (!piece->has_bytes()) return text;
    text += piece->bytes;
  }
}

// Where the token URL lies among the login's own endpoints, the header is for the client's secret.
void undo_injection(const Call& call, const Credential& credential, Attempt& attempt) {
  if (!credential.inject) return;
  const std::string& name = credential.inject->header;
  const auto own = call.request.headers.get(name);
  if (own && holds_placeholder(Header{name, *own})) return;
  attempt.edit_head().headers.remove(name);
  if (own) attempt.edit_head().headers.add(name, *own);
}

// A request to the token endpoint of these logins, of which there is usually one.
class TokenRequest final : public Filter {
 public:
  explicit TokenRequest(GrantList grants) : grants_(std::move(grants)) {}

 private:
  AuthorizeStep authorize(const Call& call) override {
    const Grant& first = *grants_.front();
    if (call.request.method != "POST" || call.request.is_upgrade ||
        call.secure != source_of(first).secure) {
      return misuse(fmt::format("this is the token URL of the login {}, which takes only a POST{}",
                                first.first, source_of(first).secure ? " over TLS" : ""));
    }
    WholeBody body;
    if (Step step = body.read(call, token_request); !continues(step)) return step;
    const Fields fields = Fields::parse(body.text()).value_or(Fields());
    for (const Grant* grant : grants_) {
      if (fields.text_of("grant_type") == "refresh_token" &&
          is_refresh_placeholder(fields.text_of("refresh_token"), grant->first)) {
        grant_ = grant;
        is_refresh_ = true;
      } else if (is_placeholder(fields.text_of("subject_token"), grant->first)) {
        // Codex asks for an API key in this way after each login, and does without it.
        return oauth_error("unsupported_grant_type",
                           "postern: a login's tokens are not exchanged for others");
      }
    }
    return Continue{};
  }

  Step prepare(const Call& call, Attempt& attempt) override {
    if (token_call_.was_sent()) {
      auto& reply = token_call_.reply();
      return reply ? Step(std::move(*reply)) : reply.error();
    }
    if (grant_ == nullptr) grant_ = first_without_login(call);
    const Credential& credential = *grant_->second;
    if (Step step = token_call_.lock(call, credential); !continues(step)) return step;
    const Login* stored = token_call_.stored().get();
    if (is_refresh_ && (stored == nullptr || stored->refresh_token.empty()))
      return oauth_error("invalid_grant", "postern: this login is no longer stored; log in again");
    if (!is_refresh_ && stored != nullptr) {
      return misuse(
          fmt::format("the login {0} is stored already, so only its own refresh may pass. To log "
                      "in anew, first run this outside the sandbox: postern logout {0}",
                      credential.name));
    }
    call.info.add_to_list("credentials", credential.name);
    accept_only_decodable(attempt);
    undo_injection(call, credential, attempt);
    auto body = body_of(attempt);
    if (!body) return body.error();
    const Fields client = client_fields_of(Fields::parse(*body).value_or(Fields()));
    const Request& head = attempt.head();
    Login before = is_refresh_ ? *stored : Login{.scope = std::string(client.text_of("scope"))};
    before.client_fields = Secret(client.serialize());
    before.client_authorization =
        Secret(std::string(head.headers.get("authorization").value_or("")));
    HttpCall request = is_refresh_ ? refresh_call(source_of(*grant_), before, client, head.headers)
                                   : HttpCall{.head = head, .body = std::move(*body)};
    request.destination = attempt.destination();
    return token_call_.send(call, std::move(request), std::move(before), grant_->first);
  }

  const Grant* first_without_login(const Call& call) const {
    const auto found = std::ranges::find_if(grants_, [&](const Grant* grant) {
      const auto stored = call.services.secrets->logins()->find(*grant->second);
      return stored && *stored == nullptr;
    });
    return found == grants_.end() ? grants_.front() : *found;
  }

  GrantList grants_;
  const Grant* grant_ = nullptr;
  bool is_refresh_ = false;
  TokenCall token_call_;
};

// Any other request to a host that knows a login's tokens.
class OtherRequest final : public Filter {
 public:
  OtherRequest(GrantList issued_here, const Grant* injected)
      : issued_here_(std::move(issued_here)), injected_(injected) {}

 private:
  static bool is_due(const Login* login) {
    constexpr std::int64_t margin_seconds = 30;
    return login != nullptr && !login->refresh_token.empty() && login->expires_at != 0 &&
           login->expires_at -
                   std::min(margin_seconds, (login->expires_at - login->obtained_at) / 4) <=
               std::time(nullptr);
  }

  // A client that is given the token by `inject` may have none to refresh, so postern does that.
  // If it fails, the origin's 401 tells the client.
  CommitStep commit(const Call& call) override {
    if (injected_ == nullptr || token_call_.was_sent()) return Continue{};
    const Credential& credential = *injected_->second;
    if (!is_locking_) {
      const auto stored = call.services.secrets->logins()->find(credential);
      if (!stored || !is_due(stored->get())) return Continue{};
    }
    is_locking_ = true;
    if (Step step = token_call_.lock(call, credential); !continues(step)) return step;
    if (!is_due(token_call_.stored().get())) {
      token_call_ = {};
      return Continue{};
    }
    const Login& login = *token_call_.stored();
    const FromLogin& source = source_of(*injected_);
    Headers headers;
    headers.add("Accept", "application/json");
    if (!login.client_authorization.empty())
      headers.add("Authorization", login.client_authorization.reveal());
    HttpCall request = refresh_call(
        source, login, Fields::parse(login.client_fields.reveal()).value_or(Fields{{}, false}),
        std::move(headers));
    request.destination = {.authority = source.server, .secure = source.secure};
    return token_call_.send(call, std::move(request), login, injected_->first);
  }

  Step prepare(const Call& call, Attempt& attempt) override {
    for (const Grant* grant : issued_here_) {
      if (grant->second->mask)
        mask(attempt, call.services.secrets->read(*grant->second).value->patterns);
    }
    return Continue{};
  }

  GrantList issued_here_;
  const Grant* injected_;
  bool is_locking_ = false;
  TokenCall token_call_;
};

GrantList logins_issued_by(const Context& context) {
  GrantList grants;
  for (const Grant& grant : context.workload.credentials) {
    const FromLogin* source = grant.second->login();
    if (source != nullptr && is_token_server(*source, context.admission.authority))
      grants.push_back(&grant);
  }
  return grants;
}

const Grant* injected_login(const Call& call) {
  for (const Grant& grant : call.workload.credentials) {
    if (grant.second->login() != nullptr && grant.second->inject &&
        reach_of(grant, call) == Reach::here) {
      return &grant;
    }
  }
  return nullptr;
}

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    return std::ranges::any_of(context.workload.credentials,
                               [](const Grant& grant) { return grant.second->login() != nullptr; });
  }

  std::unique_ptr<Filter> make(const Call& call) const override {
    if (call.route.credentials == UpstreamRoute::Credentials::of_route) return nullptr;
    GrantList issued_here = logins_issued_by(call);
    const Grant* injected = injected_login(call);
    if (issued_here.empty() && injected == nullptr) return nullptr;
    GrantList asked_for = issued_here;
    std::erase_if(asked_for, [&](const Grant* grant) {
      return !is_token_path(source_of(*grant), call.request.target);
    });
    if (!asked_for.empty()) return std::make_unique<TokenRequest>(std::move(asked_for));
    return std::make_unique<OtherRequest>(std::move(issued_here), injected);
  }

  std::optional<Refusal> check_tunnel(const Context& context) const override {
    const GrantList grants = logins_issued_by(context);
    if (grants.empty()) return std::nullopt;
    return misuse(fmt::format(
        "{} issues the tokens of the login {}, so bytes that cannot be inspected may not go there",
        context.admission.authority.text(), grants.front()->first));
  }
};

}  // namespace
}  // namespace login

const FilterFactory& login_filter() {
  static const login::Factory factory;
  return factory;
}

}  // namespace postern
