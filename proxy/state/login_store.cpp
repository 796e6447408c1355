#include "proxy/state/login_store.hpp"

#include <array>

#include <fmt/core.h>
#include <sys/file.h>

#include "base/log.hpp"
#include "filters/masking/forms.hpp"

namespace postern {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds poll_interval{10};

Refusal unsaved(std::string_view name, const std::exception& error) {
  log_error(fmt::format("the login {} cannot be stored: {}", name, error.what()));
  return {Reason::credential_unavailable,
          fmt::format("the login {} cannot be stored; postern's own log says why", name)};
}

}  // namespace

class LoginStore::Lock final : public LoginLock {
 public:
  Lock(LoginStore& store, LoginFile file)
      : store_(store), file_(std::move(file)), descriptor_(file_.open_lock()) {}
  // Closing is not enough if a child that was forked meanwhile has the descriptor too.
  ~Lock() override { flock(descriptor_.get(), LOCK_UN); }

  bool try_take() {
    const std::lock_guard guard(mutex_);
    if (!try_flock()) return false;
    stamp_ = file_.stamp();
    deadline_ = SteadyClock::now() + lease;
    return true;
  }

  bool release_if_late() {
    const std::lock_guard guard(mutex_);
    return SteadyClock::now() >= deadline_ && flock(descriptor_.get(), LOCK_UN) == 0;
  }

  // It writes on the caller's thread, so that no stop can come between a reply and its storing.
  std::optional<Refusal> save(const Login& login) override {
    const std::lock_guard guard(mutex_);
    if (!try_flock() || file_.stamp() != stamp_)
      return Refusal{Reason::upstream_timeout, "the login has changed since this request was sent"};
    try {
      file_.write(login);
      log_info(fmt::format("the login {} was {}", file_.name(),
                           stamp_.empty() ? "stored" : "refreshed"));
    } catch (const std::system_error& error) {
      Refusal refusal = unsaved(file_.name(), error);
      if (stamp_.empty()) return refusal;
      // The stored refresh token is spent, so this process goes on with the new one.
    }
    const std::lock_guard entries(store_.entries_mutex_);
    Entry& entry = store_.entries_[file_.path()];
    entry.stamp = file_.stamp();
    entry.set(std::make_shared<const Login>(login));
    return std::nullopt;
  }

 private:
  // A file system that has no locks does without.
  bool try_flock() const {
    return flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  }

  LoginStore& store_;
  const LoginFile file_;
  const Descriptor descriptor_;
  std::mutex mutex_;
  std::string stamp_;
  SteadyClock::time_point deadline_;
};

// After a logout the last tokens are still masked.
void LoginStore::Entry::set(Result<std::shared_ptr<const Login>> newer) {
  login = std::move(newer);
  if (const Login* found = login ? login->get() : nullptr) {
    value = std::make_shared<const SecretValue>(SecretValue{
        .secret = found->access_token,
        .patterns = patterns_of(std::array{found->access_token, found->refresh_token,
                                           found->id_token, found->previous_access_token})});
  } else if (!value) {
    // Masking needs a pattern, even one that never occurs.
    value = std::make_shared<const SecretValue>(SecretValue{
        .patterns = patterns_of(std::array{Secret("postern-has-no-login-for-this-credential")})});
  }
}

LoginStore::Entry LoginStore::current(const LoginFile& file) {
  const std::lock_guard guard(entries_mutex_);
  Entry& entry = entries_[file.path()];
  if (std::string stamp = file.stamp(); !entry.value || stamp != entry.stamp || !entry.login) {
    entry.stamp = std::move(stamp);
    entry.set(file.read());
  }
  return entry;
}

Result<std::shared_ptr<const Login>> LoginStore::find(const Credential& credential) {
  return current(LoginFile(state_dir_, credential)).login;
}

Secrets::Reading LoginStore::read(const Credential& credential) {
  Entry entry = current(LoginFile(state_dir_, credential));
  const bool is_stored = entry.login && *entry.login != nullptr;
  return {is_stored ? Secrets::State::current : Secrets::State::expired, std::move(entry.value)};
}

Future<Result<std::shared_ptr<LoginLock>>> LoginStore::lock(const Credential& credential) {
  auto future = make_future<Result<std::shared_ptr<LoginLock>>>();
  try {
    Claim claim{std::make_shared<Lock>(*this, LoginFile(state_dir_, credential)), future};
    const std::lock_guard guard(claims_mutex_);
    if (claims_.empty()) advance(claim);
    claims_.push_back(std::move(claim));
    if (!thread_.joinable())
      thread_ = std::jthread([this](const std::stop_token& stop) { serve_claims(stop); });
    has_claims_.notify_one();
  } catch (const std::system_error& error) {
    if (!future->is_done()) future->set(unsaved(credential.name, error));
  }
  return future;
}

// Returns whether the claim has ended.
bool LoginStore::advance(Claim& claim) {
  if (!claim.wanted) {
    const auto lock = claim.granted.lock();
    return !lock || lock->release_if_late();
  }
  const auto future = claim.future.lock();
  if (!future) return true;
  if (claim.wanted->try_take()) {
    claim.granted = claim.wanted;
    future->set(std::shared_ptr<LoginLock>(std::move(claim.wanted)));
  }
  return false;
}

void LoginStore::serve_claims(const std::stop_token& stop) {
  std::unique_lock guard(claims_mutex_);
  while (has_claims_.wait(guard, stop, [&] { return !claims_.empty(); }) &&
         !stop.stop_requested()) {
    for (auto claim = claims_.begin(); claim != claims_.end();)
      claim = advance(*claim) ? claims_.erase(claim) : std::next(claim);
    has_claims_.wait_for(guard, stop, poll_interval, [] { return false; });
  }
}

}  // namespace postern
