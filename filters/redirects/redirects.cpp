// follow_redirects: remembers where an allowed download was redirected to, and grants that URL to
// the same source, without a credential.
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/binding.hpp"
#include "filters/credentials/secrets.hpp"
#include "filters/decider.hpp"
#include "filters/masking/masking.hpp"
#include "filters/redirects/mentions.hpp"
#include "filters/redirects/state.hpp"
#include "filters/rest/overrides.hpp"

namespace postern {

namespace {

constexpr std::chrono::minutes lifetime{5};
constexpr int max_hops = 5;
constexpr std::size_t max_header_bytes = 1024;
constexpr std::array<std::string_view, 9> download_headers{
    "user-agent",         "accept",   "accept-encoding", "range",
    "if-range",           "if-match", "if-none-match",   "if-modified-since",
    "if-unmodified-since"};

bool is_redirect(int status) {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

// Null unless the call is a plain download, in a server.
Redirects* redirects_for(const Call& call) {
  const Request& request = call.request;
  const Endpoint* selected = call.selection.endpoint;
  const bool is_download = (request.method == "GET" || request.method == "HEAD") &&
                           !request.has_body && !request.is_upgrade && call.served_by == nullptr &&
                           (selected == nullptr || selected->protocol == Protocol::rest);
  return is_download && call.state != nullptr ? call.state->parts.redirects : nullptr;
}

Location location_of(const Call& call) {
  return {call.admission.authority, call.secure, call.request.target};
}

std::string chosen_by_client(const Request& request) {
  std::string text = request.target;
  for (const Header header : request.headers)
    text += fmt::format(" {}: {}", header.name, header.value);
  return text;
}

// Whether this endpoint follows redirects, and itself allows the request.
bool follows(const Endpoint& endpoint, const HttpFacts& facts) {
  return endpoint.follow_redirects && endpoint.path.covers(facts.path) &&
         ((!endpoint.is_inspected() && endpoint.allow.empty()) ||
          judge_http({&endpoint, {&endpoint}}, facts).passes());
}

const Endpoint* endpoint_that_follows(const Call& call) {
  for (const Endpoint* endpoint : call.admission.endpoints) {
    if (endpoint->follow_redirects &&
        follows(*endpoint, {call.request.method, call.target.path, call.target.query}))
      return endpoint;
  }
  return nullptr;
}

// In today's policy, which a reload may have changed.
const Endpoint* endpoint_that_led(const Policy& policy, const Redirect::Start& start) {
  const auto target = Target::parse(start.target);
  if (!target) return nullptr;
  for (const Endpoint* endpoint : policy.index().find(start.authority.host)) {
    if (endpoint->entry->key == start.entry && endpoint->fits_port(start.authority.port) &&
        follows(*endpoint, {start.method, target->path, target->query}))
      return endpoint;
  }
  return nullptr;
}

// The origin gets the redirect's own spelling, so each reading of that counts.
bool is_denied(const Call& call, const Location& location) {
  const auto target = Target::parse(location.target);
  const auto denies = [&](std::string_view path) {
    return judge_http(select_endpoint(call.admission, path, call.secure),
                      {call.request.method, path, target->query})
               .kind == Verdict::Kind::denied;
  };
  return !target || denies(target->path) || (target->literal_path && denies(*target->literal_path));
}

std::shared_ptr<const Redirect> redirect_to(const Call& call, Redirects& redirects) {
  return redirects.find(call.caller.source, location_of(call).key(), call.id, call.exchange.now());
}

// Every request names its own host, so there it is the path that must be the origin's choice.
bool is_named_in(std::string_view head, const Location& next, const Authority& asked) {
  if (next.authority.host != asked.host) return mentions(head, next.authority.host);
  if (next.authority.port != asked.port && mentions(head, next.authority.host)) return true;
  const std::string_view path = cut(next.target, '?').first;
  // A redirect from /a to /a/, or to a signed /a, names nothing new.
  const std::string_view asked_path = head.substr(0, head.find_first_of("? "));
  if (path.starts_with(asked_path) && path.size() <= asked_path.size() + 1)
    head.remove_prefix(asked_path.size());
  return mentions(head, path);
}

std::optional<Location> next_location(const Call& call, const Response& response) {
  if (!is_redirect(response.status) || response.headers.count("location") != 1 ||
      call.info.decision() != Decision::allow)
    return std::nullopt;
  return location_of(call).resolve(response.headers.get("location").value_or(""));
}

void remember(const Call& call, Redirect::Start start, Location next, int hops) {
  if (hops > max_hops || is_named_in(start.head, next, start.authority)) return;
  std::string key = next.key();
  call.state->parts.redirects->remember(call.caller.source,
                                        {std::move(start), std::move(next), std::move(key), hops},
                                        call.exchange.now());
}

// For a download that the policy allows.
class Watcher final : public Filter {
 public:
  explicit Watcher(const Endpoint& endpoint) : endpoint_(endpoint) {}

 private:
  ResponseStep on_response(const Call& call, Attempt& /*attempt*/, Response& response,
                           BodyPipe& /*body*/) override {
    auto next = next_location(call, response);
    if (!next) return Continue{};
    const Request& request = call.request;
    remember(call,
             {endpoint_.entry->key, call.admission.authority, request.method,
              fmt::format("{}?{}", call.target.path, cut(request.target, '?').second),
              chosen_by_client(request), call.exchange.now() + lifetime},
             std::move(*next), 1);
    return Continue{};
  }

  const Endpoint& endpoint_;
};

// For a download that only a redirect allows.
class Follower final : public Filter {
 public:
  Follower(Redirects& redirects, std::uint64_t call) : redirects_(redirects), call_(call) {}
  ~Follower() override {
    if (is_held_) redirects_.release(call_);
  }

 private:
  AuthorizeStep authorize(const Call& call) override {
    redirect_ = redirect_to(call, redirects_);
    if (!redirect_) return Refusal{Reason::no_rule_matched, "the redirect to this URL has expired"};
    call.info.set_field("redirected_from", redirect_->start.authority.host);
    return Reroute{{.destinations = call.route.destinations,
                    .credentials = UpstreamRoute::Credentials::of_route}};
  }

  CommitStep commit(const Call& /*call*/) override {
    redirects_.hold(call_, redirect_);
    is_held_ = true;
    return Continue{};
  }

  Step prepare(const Call& call, Attempt& attempt) override {
    Request& head = attempt.edit_head();
    head.target = redirect_->location.target;
    head.headers = {};
    for (const std::string_view name : download_headers) {
      const auto value = call.request.headers.get(name);
      if (value && value->size() <= max_header_bytes) head.headers.add(name, *value);
    }
    // The host may have stored a secret that an earlier request brought.
    for (const Grant& grant : call.workload.credentials) {
      if (grant.second->mask && reach_of(grant, call) != Reach::other_host)
        mask(attempt, call.services.secrets->read(*grant.second).value->patterns);
    }
    return Continue{};
  }

  ResponseStep on_response(const Call& call, Attempt& attempt, Response& response,
                           BodyPipe& /*body*/) override {
    auto next = next_location(call, response);
    if (next && !is_named_in(chosen_by_client(attempt.head()), *next, call.admission.authority))
      remember(call, redirect_->start, std::move(*next), redirect_->hops + 1);
    return Continue{};
  }

  Redirects& redirects_;
  std::uint64_t call_;
  std::shared_ptr<const Redirect> redirect_;
  bool is_held_ = false;
};

class Factory final : public FilterFactory {
  std::optional<RequestGrant> grants(const RefusedFlow& flow) const override {
    const Call& call = *flow.call;
    Redirects* redirects = redirects_for(call);
    // A grant has addresses of its own, which must not widen a list that the policy gives.
    const auto& addresses = call.connection.destination.addresses;
    if (redirects == nullptr || (addresses && !addresses->allowed_ips.empty())) return std::nullopt;
    const auto redirect = redirect_to(call, *redirects);
    if (!redirect || !overrides_in_head(call.request).empty() ||
        is_denied(call, redirect->location))
      return std::nullopt;
    const Endpoint* endpoint = endpoint_that_led(*call.workload.policy, redirect->start);
    if (endpoint == nullptr) return std::nullopt;
    return RequestGrant{this, endpoint};
  }

  std::unique_ptr<Filter> make(const Call& call) const override {
    Redirects* redirects = redirects_for(call);
    if (redirects == nullptr) return nullptr;
    if (const auto& grant = call.info.grant())
      return grant->filter == this ? std::make_unique<Follower>(*redirects, call.id) : nullptr;
    if (call.connection.denial) return nullptr;
    const Endpoint* endpoint = endpoint_that_follows(call);
    return endpoint == nullptr ? nullptr : std::make_unique<Watcher>(*endpoint);
  }
};

}  // namespace

const FilterFactory& redirects_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
