// The stored logins as a server uses them. Another process may change one at any time, so each use
// checks its file's stamp.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <thread>

#include "filters/credentials/secrets.hpp"
#include "proxy/state/login_file.hpp"

namespace postern {

class LoginStore final : public Logins {
 public:
  explicit LoginStore(std::filesystem::path state_dir) : state_dir_(std::move(state_dir)) {}

  Result<std::shared_ptr<const Login>> find(const Credential& credential) override;
  Future<Result<std::shared_ptr<LoginLock>>> lock(const Credential& credential) override;

  // The access token, even past its time, since the origin's 401 is what has a client refresh it.
  Secrets::Reading read(const Credential& credential);

 private:
  class Lock;
  struct Entry {
    std::string stamp;
    Result<std::shared_ptr<const Login>> login;
    std::shared_ptr<const SecretValue> value;

    void set(Result<std::shared_ptr<const Login>> newer);
  };
  struct Claim {
    std::shared_ptr<Lock> wanted;  // Until it is granted.
    std::weak_ptr<FutureState<Result<std::shared_ptr<LoginLock>>>> future;
    std::weak_ptr<Lock> granted;
  };

  Entry current(const LoginFile& file);
  void serve_claims(const std::stop_token& stop);
  static bool advance(Claim& claim);

  const std::filesystem::path state_dir_;
  std::mutex entries_mutex_;
  std::map<std::filesystem::path, Entry> entries_;
  std::mutex claims_mutex_;
  std::condition_variable_any has_claims_;
  std::list<Claim> claims_;
  std::jthread thread_;  // Started with the first claim.
};

}  // namespace postern
