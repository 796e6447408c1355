#include "filters/credentials/secrets.hpp"

#include <fmt/core.h>

#include "filters/credentials/logins.hpp"
#include "filters/masking/masking.hpp"

namespace postern {
namespace {

constexpr Metric credential_uses{"postern_credential_uses_total",
                                 "Requests that were given a credential."};
// A source has a timeout of its own, which is far shorter unless the operator has raised it.
constexpr std::chrono::minutes fetch_timeout{10};

}  // namespace

Step use_secret(const Call& call, Attempt& attempt, const Credential& credential,
                std::shared_ptr<const SecretValue>& value) {
  Secrets& secrets = *call.services.secrets;
  auto reading = secrets.read(credential);
  if (reading.state == Secrets::State::being_fetched) {
    const auto fetched = make_future<Done>();
    secrets.when_fetched(credential, [fetched] { fetched->set({}); });
    return Wait{fetched,
                fetch_timeout,
                {Reason::credential_unavailable,
                 fmt::format("the credential {} is still being fetched", credential.name)}};
  }
  if (reading.state == Secrets::State::expired && credential.login() != nullptr) {
    if (const auto stored = secrets.logins()->find(credential); !stored) return stored.error();
    return Refusal{Reason::credential_unavailable,
                   fmt::format("the login {} is not stored; log in with the client's own command",
                               credential.name)};
  }
  if (reading.state == Secrets::State::expired && reading.value->secret.empty()) {
    const auto* env = std::get_if<FromEnv>(std::get_if<PlainSource>(&credential.from));
    return Refusal{
        Reason::credential_unavailable,
        env != nullptr
            ? fmt::format("set {} outside the sandbox, and start it again", env->variable)
            : fmt::format("the credential {} has no value; postern's own log says why",
                          credential.name)};
  }
  if (reading.state == Secrets::State::expired) {
    return Refusal{Reason::credential_unavailable,
                   fmt::format("the credential {} has expired, and its source fails; postern's own "
                               "log says why",
                               credential.name)};
  }
  value = std::move(reading.value);
  if (call.info.add_to_list("credentials", credential.name))
    call.info.increments.push_back({&credential_uses, {{"credential", credential.name}}});
  if (credential.mask) mask(attempt, value->patterns);
  return Continue{};
}

}  // namespace postern
