// One call of a token endpoint, under its login's lock.
#pragma once

#include "filters/credentials/logins.hpp"
#include "filters/filter.hpp"

namespace postern::login {

// A server accepts a refresh token only once. So postern makes the call itself, and stores the
// reply even if the client has left by then.
class TokenCall {
 public:
  // Continue once the lock is held, and `stored` is what it guards.
  Step lock(const Call& call, const Credential& credential);
  const std::shared_ptr<const Login>& stored() const { return stored_; }

  // `before` and `name` are as for read_token_reply. The lock is given up when the call ends.
  Wait send(const Call& call, HttpCall request, Login before, std::string name);
  bool was_sent() const { return reply_ != nullptr; }
  // After that wait.
  Result<Reply>& reply() { return reply_->value(); }

 private:
  Future<Result<std::shared_ptr<LoginLock>>> lock_;
  std::shared_ptr<const Login> stored_;
  Future<Result<Reply>> reply_;
};

}  // namespace postern::login
