// How a filter gets a credential's current value. proxy/state/secret_store.hpp keeps them.
#pragma once

#include <functional>
#include <memory>

#include "config/credential.hpp"
#include "filters/filter.hpp"

namespace postern {

class Logins;
class SecretPatterns;

struct SecretValue {
  Secret secret;  // Not empty, and fit for a header. For AWS, the secret access key.
  Secret aws_key_id;
  Secret aws_session_token;
  // What masking looks for: the forms of this value, and of the one before, which may still work.
  std::shared_ptr<const SecretPatterns> patterns;
};

class Secrets {
 public:
  enum class State : std::uint8_t { current, being_fetched, expired };
  struct Reading {
    State state;
    std::shared_ptr<const SecretValue> value;  // The last one that there was.
  };

  // From any thread, for a credential of any snapshot that is or was in use.
  virtual Reading read(const Credential& credential) = 0;
  // Calls `resume` once the state is no longer `being_fetched`, which may be at once.
  virtual void when_fetched(const Credential& credential, std::function<void()> resume) = 0;
  // Null only where no credential can be a login.
  virtual Logins* logins() { return nullptr; }

 protected:
  ~Secrets() = default;
};

// In `prepare`, for a filter that is about to send a credential:
//
//   std::shared_ptr<const SecretValue> value;
//   if (Step step = use_secret(call, attempt, credential, value); !continues(step)) return step;
//   attempt.edit_head().headers.set("X-Api-Key", value->secret.reveal());
//
// Waits for a fetch, or refuses as `credential_unavailable`. Otherwise it names the credential in
// the findings, and has the response masked unless the credential says not to. It does not check
// the credential's bindings.
Step use_secret(const Call& call, Attempt& attempt, const Credential& credential,
                std::shared_ptr<const SecretValue>& value);

}  // namespace postern
