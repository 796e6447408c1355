#include "policy/admission.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace postern {
namespace {

// How far the caller is what an entry's `binaries` ask for.
struct Fit {
  bool is_whole = false;
  const std::string* changed =
      nullptr;  // A path that is listed, with another content than its pin.
};

bool meets_pin(const std::string& path, const std::string& pin, const Caller& caller) {
  bool was_read = false;
  for (const auto& [file, digest] : caller.digests) {
    if (file == path && digest == pin) return true;
    was_read |= file == path;
  }
  return caller.meets_every_pin && !was_read;
}

Fit fit(const Entry& entry, const Caller& caller) {
  if (caller.identity == Caller::Identity::unchecked) return {true};
  Fit found;
  for (const Binary& binary : entry.binaries) {
    const auto matches = [&](const std::string& path) {
      if (!(binary.glob ? binary.glob->matches(path) : binary.path == path)) return false;
      if (binary.sha256.empty() || meets_pin(path, binary.sha256, caller)) return true;
      if (found.changed == nullptr) found.changed = &path;
      return false;
    };
    const bool fits = caller.identity == Caller::Identity::unknown
                          ? binary.path == "/**" && binary.sha256.empty()
                          : matches(caller.binary) ||
                                std::ranges::any_of(caller.ancestors, matches) ||
                                (!binary.glob && std::ranges::any_of(caller.aliases, matches));
    if (fits) return {true};
  }
  return found;
}

Refusal refuse_content(const std::string& path, const Caller& caller) {
  for (const auto& [file, digest] : caller.digests) {
    if (file != path) continue;
    return {Reason::binary_changed,
            fmt::format("{} has the SHA-256 {}, which is not the one that the policy pins", path,
                        digest)};
  }
  return {Reason::binary_changed,
          fmt::format("{} is pinned by sha256, and could not be read as it was when it connected",
                      path)};
}

Refusal refuse_caller(const Caller& caller, const Authority& authority) {
  if (caller.identity == Caller::Identity::unknown) {
    return {Reason::identity_unknown,
            fmt::format("{} is open only to listed binaries, and the caller is unknown: {}",
                        authority.text(), caller.why_unknown)};
  }
  return {Reason::binary_not_allowed, fmt::format("{} is not among the binaries that may reach {}",
                                                  caller.name(), authority.text())};
}

Admission::Mode mode_of(const std::vector<const Endpoint*>& endpoints) {
  // Endpoints that overlap agree on being opaque.
  if (endpoints.front()->is_opaque()) return Admission::Mode::opaque;
  const bool inspected =
      std::any_of(endpoints.begin(), endpoints.end(),
                  [](const Endpoint* endpoint) { return endpoint->is_inspected(); });
  return inspected ? Admission::Mode::inspected : Admission::Mode::uninspected;
}

}  // namespace

bool Admission::has(Protocol protocol) const {
  return std::ranges::count(endpoints, protocol, &Endpoint::protocol) > 0;
}

bool is_sha256(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdefABCDEF") == text.npos;
}

Result<Admission> admit(const Policy& policy, const Caller& caller, const Authority& authority) {
  Admission admission{.authority = authority};
  bool is_listed = false;
  const std::string* changed = nullptr;
  for (const Endpoint* endpoint : policy.index().find(authority.host)) {
    if (!endpoint->fits_port(authority.port)) continue;
    is_listed = true;
    const Fit found = fit(*endpoint->entry, caller);
    if (found.is_whole) admission.endpoints.push_back(endpoint);
    if (changed == nullptr) changed = found.changed;
  }
  if (!is_listed) {
    return Refusal{
        Reason::host_not_allowed,
        fmt::format("{} is not a host and port that the policy allows", authority.text())};
  }
  if (admission.endpoints.empty())
    return changed != nullptr ? refuse_content(*changed, caller) : refuse_caller(caller, authority);

  std::sort(admission.endpoints.begin(), admission.endpoints.end(),
            [](const Endpoint* a, const Endpoint* b) {
              return a->entry == b->entry ? a < b : a->entry->key < b->entry->key;
            });
  admission.mode = mode_of(admission.endpoints);
  for (const Endpoint* endpoint : admission.endpoints) {
    if (endpoint->is_opaque() && !endpoint->deny.empty() &&
        endpoint->enforcement == Enforcement::enforce)
      return Refusal{Reason::deny_rule_matched, describe_dead(endpoint->deny.front())};
  }
  admission.addresses = AddressRule::of(admission.endpoints);
  admission.middlewares = policy.middlewares_for(authority.host);
  return admission;
}

}  // namespace postern
