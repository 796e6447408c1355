#include "filters/credentials/substitution.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/binding.hpp"

namespace postern {

bool holds_placeholder(Header header) {
  if (holds_placeholder(header.value, Escaping::header) ||
      holds_placeholder(header.name, Escaping::text))
    return true;
  const auto pair = basic_credentials(header.value);
  return pair && holds_placeholder(*pair, Escaping::header);
}

bool holds_placeholder(const Request& request) {
  for (const Header header : request.headers) {
    if (holds_placeholder(header)) return true;
  }
  return holds_placeholder(request.target, Escaping::query) ||
         holds_placeholder(request.method, Escaping::text);
}

std::optional<Refusal> Substitution::add(const Call& call, std::string_view name) {
  const auto grant = call.workload.credentials.find(name);
  if (grant != call.workload.credentials.end() && has(*grant->second)) return std::nullopt;
  if (auto refusal = check_use(call, name)) return refusal;
  uses_.push_back({grant->second.get()});
  return std::nullopt;
}

std::optional<Refusal> Substitution::add_from(const Call& call, std::string_view text,
                                              Escaping place) {
  for (const Placeholder& one : find_placeholders(text, place, call.workload.credentials)) {
    if (auto refusal = add(call, one.name)) return refusal;
    if (one.credential->is_aws()) {
      return Refusal{Reason::credential_misuse,
                     fmt::format("the credential {} only signs requests in their Authorization "
                                 "header; a presigned URL cannot use it",
                                 one.name)};
    }
  }
  return std::nullopt;
}

std::optional<Refusal> Substitution::add_from(const Call& call, Header header) {
  if (holds_placeholder(header.name, Escaping::text))
    return Refusal{Reason::credential_misuse, "a placeholder cannot be a header's name"};
  const auto pair = basic_credentials(header.value);
  return add_from(call, pair ? *pair : header.value, Escaping::header);
}

bool Substitution::has(const Credential& credential) const {
  return std::ranges::find(uses_, &credential, &Use::credential) != uses_.end();
}

Step Substitution::fetch(const Call& call, Attempt& attempt) {
  for (Use& use : uses_) {
    if (Step step = use_secret(call, attempt, *use.credential, use.value); !continues(step))
      return step;
  }
  return Continue{};
}

const SecretValue& Substitution::value_of(const Credential& credential) const {
  return *std::ranges::find(uses_, &credential, &Use::credential)->value;
}

Result<std::string> Substitution::fill(const Grants& grants, std::string_view text,
                                       Escaping place) const {
  // A long secret for each of many short placeholders would multiply the text.
  constexpr std::size_t max_growth = std::size_t{1} << 20;
  constexpr std::size_t usual_secret_bytes = 128;
  std::string filled;
  filled.reserve(text.size() + usual_secret_bytes);
  std::size_t copied = 0;
  for (const Placeholder& one : find_placeholders(text, place, grants)) {
    if (one.credential == nullptr || !has(*one.credential))
      return Refusal{Reason::credential_misuse, "a placeholder appeared after the decision"};
    const auto secret = escape_for(place, text.substr(one.start, one.end - one.start),
                                   value_of(*one.credential).secret.reveal());
    if (!secret) {
      return Refusal{Reason::credential_misuse,
                     fmt::format("the credential {} cannot stand in a path", one.name)};
    }
    filled.append(text.substr(copied, one.start - copied)).append(*secret);
    copied = one.end;
    if (filled.size() > copied + max_growth)
      return Refusal{Reason::credential_misuse, "the request holds too many placeholders"};
  }
  filled.append(text.substr(copied));
  return filled;
}

Result<std::string> Substitution::fill(const Call& call, Header header) const {
  const auto pair = basic_credentials(header.value);
  if (!pair) return fill(call.workload.credentials, header.value, Escaping::header);
  auto filled = fill(call.workload.credentials, *pair, Escaping::header);
  if (!filled) return filled;
  // Clients take a colon in `https://PLACEHOLDER@host` for the one that ends the user's name.
  if (!contains(*filled, ":")) *filled += ':';
  return "Basic " + base64(*filled);
}

}  // namespace postern
