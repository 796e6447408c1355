#include "filters/credentials/secrets.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "filters/masking/masking.hpp"

namespace postern {

Step use_secret(Call& call, Attempt& attempt, const Credential& credential,
                std::shared_ptr<const SecretValue>& value) {
  Secrets& secrets = *call.services.secrets;
  auto reading = secrets.read(credential);
  if (reading.state == Secrets::State::being_fetched) {
    return Wait{
        [&](std::function<void()> resume) { secrets.when_fetched(credential, std::move(resume)); }};
  }
  if (reading.state == Secrets::State::expired) {
    return Refusal{Reason::credential_unavailable,
                   fmt::format("the credential {} has expired, and its source fails; postern's own "
                               "log says why",
                               credential.name)};
  }
  value = std::move(reading.value);
  auto& names = call.info.credentials;
  if (std::ranges::find(names, credential.name) == names.end()) names.push_back(credential.name);
  if (credential.mask) mask(attempt, *value);
  return Continue{};
}

}  // namespace postern
