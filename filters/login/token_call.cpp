#include "filters/login/token_call.hpp"

#include <fmt/core.h>

#include "filters/credentials/secrets.hpp"
#include "filters/http/decoder.hpp"
#include "filters/login/fields.hpp"
#include "filters/login/token_reply.hpp"

namespace postern::login {
namespace {

Result<Reply> settle(const Result<Reply>& answer, LoginLock& lock, const Login& before,
                     std::string_view name) {
  if (!answer) return answer.error();
  auto reply = read_token_reply(*answer, before, name);
  if (!reply) return reply.error();
  if (auto refusal = reply->login ? lock.save(*reply->login) : std::nullopt) return *refusal;
  return std::move(reply->for_client);
}

}  // namespace

Step TokenCall::lock(const Call& call, const Credential& credential) {
  Logins& logins = *call.services.secrets->logins();
  if (!lock_) lock_ = logins.lock(credential);
  if (!lock_->is_done()) {
    return Wait{lock_,
                2 * LoginLock::lease,
                {Reason::overloaded,
                 fmt::format("another client is still refreshing the login {}", credential.name)}};
  }
  if (!lock_->value()) return lock_->value().error();
  auto found = logins.find(credential);
  if (!found) return found.error();
  stored_ = std::move(*found);
  return Continue{};
}

Wait TokenCall::send(const Call& call, HttpCall request, Login before, std::string name) {
  Headers& headers = request.head.headers;
  headers.remove("content-encoding");
  headers.remove("expect");
  drop_digests(headers);
  request.head.set_body_length(request.body.size());
  request.max_reply_bytes = max_body_bytes;
  reply_ = make_future<Result<Reply>>();
  // Nobody waits on this future, so nobody cancels it. It owns the function, and with it the lock.
  const auto fetched = call.services.dispatcher->fetch(std::move(request));
  fetched->subscribe([&answer = *fetched, lock = std::move(*lock_->value()), reply = reply_,
                      before = std::move(before), name = std::move(name)] {
    reply->set(settle(answer.value(), *lock, before, name));
  });
  return {reply_, LoginLock::lease, {Reason::upstream_timeout, "the token endpoint is silent"}};
}

}  // namespace postern::login
