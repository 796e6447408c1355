// The logins that clients have made. proxy/state/login_store.hpp keeps them.
#pragma once

#include <chrono>
#include <memory>

#include "config/credential.hpp"
#include "filters/future.hpp"
#include "policy/refusal.hpp"

namespace postern {

struct Login {
  Secret access_token;
  Secret refresh_token;
  Secret id_token;
  Secret previous_access_token;  // It may still work, so it is masked too.
  std::string scope;
  std::uint64_t serial = 0;      // Counts the replies, so that each has placeholders of its own.
  std::int64_t obtained_at = 0;  // Unix time.
  std::int64_t expires_at = 0;   // Zero if the server has not said.
  // How the client named itself, for a refresh by postern: its fields, as a JSON object or a form,
  // and its Authorization header.
  Secret client_fields;
  Secret client_authorization;
};

// The sole right to change one login, among all processes that share the state folder.
class LoginLock {
 public:
  // After this, a lock that is still held passes to whoever waits for it.
  static constexpr std::chrono::seconds lease{60};

  virtual ~LoginLock() = default;
  virtual std::optional<Refusal> save(const Login& login) = 0;
};

// Any thread may use it. Each credential must be `from: {login: ...}`.
class Logins {
 public:
  // Null if nobody has logged in.
  virtual Result<std::shared_ptr<const Login>> find(const Credential& credential) = 0;
  virtual Future<Result<std::shared_ptr<LoginLock>>> lock(const Credential& credential) = 0;

 protected:
  ~Logins() = default;
};

}  // namespace postern
