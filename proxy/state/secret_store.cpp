#include "proxy/state/secret_store.hpp"

#include <algorithm>
#include <future>
#include <stdexcept>
#include <thread>

#include <fmt/core.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "filters/masking/forms.hpp"
#include "proxy/state/secret_oauth2.hpp"
#include "proxy/upstream/pool.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr Metric refresh_failures{"postern_credential_refresh_failures_total",
                                  "Tries at fetching a credential's value again that failed."};
constexpr Duration first_retry = 250ms;
constexpr Duration longest_retry = 30s;
// How long a stop waits for a refresh token's replacement.
constexpr Duration last_answer_timeout = 5s;
// How soon a jump of the wall clock is noticed.
constexpr Duration longest_sleep = 1s;

bool is_same(const SecretValue& a, const SecretValue& b) {
  return a.secret == b.secret && a.aws_key_id == b.aws_key_id &&
         a.aws_session_token == b.aws_session_token;
}

std::shared_ptr<const SecretValue> with_patterns(SecretValue value, const SecretValue& before) {
  value.patterns = patterns_of(
      std::array{value.secret, value.aws_session_token, before.secret, before.aws_session_token});
  return std::make_shared<const SecretValue>(std::move(value));
}

// Stands for a value that could not be fetched. Masking needs a pattern, even one that never
// occurs.
std::shared_ptr<const SecretValue> no_value() {
  return with_patterns({}, {.secret = Secret("postern-has-no-value-for-this-credential")});
}

bool is_file(const SecretSource& source) {
  const auto* plain = std::get_if<PlainSource>(&source);
  return plain != nullptr && std::holds_alternative<FromFile>(*plain);
}

}  // namespace

// One credential's value, across snapshots.
struct SecretStore::Slot {
  std::shared_ptr<const SecretValue> value;
  Moment expiry = Moment::max();  // The least there is, if it has never had a value.
  bool is_failing = false;  // So that requests do not wait for a fetch that is unlikely to work.
  bool is_retired = false;
  std::string why_missing;  // Logged when a request first reads it.
  std::vector<std::function<void()>> waiting;

  State state() const {
    if (expiry == Moment::max() || WallClock::now() < expiry) return State::current;
    return is_failing || is_retired ? State::expired : State::being_fetched;
  }
  void resume_all() {
    for (const auto& resume : std::exchange(waiting, {})) resume();
  }
};

class SecretStore::Thread {
 public:
  explicit Thread(SecretStore& store) : store_(store), thread_([this] { loop_.run(serve()); }) {}
  ~Thread() {
    loop_.post([this] { stopping_.notify(); });
  }

  // Fills the slot, and refreshes it for as long as it is in use. The result is an error, or empty.
  std::future<std::string> start(const Credential& credential, std::weak_ptr<Slot> slot) {
    const auto first = std::make_shared<std::promise<std::string>>();
    loop_.post([this, credential, slot = std::move(slot), first] {
      tasks_->spawn(keep_fresh(credential, slot, first));
    });
    return first->get_future();
  }

 private:
  Task<> serve() {
    {
      TaskGroup jobs;
      tasks_ = &jobs;
      co_await stopping_;
      const Deadline limit = Clock::now() + last_answer_timeout;
      while (oauth2_ && oauth2_->open_refreshes > 0 && Clock::now() < limit)
        co_await wait_until(Clock::now() + tick);
    }
    pool_.reset();
    context_.reset();
  }

  std::unique_ptr<Fetcher> fetcher_for(const SecretSource& source) {
    if (const auto* plain = std::get_if<PlainSource>(&source))
      return std::make_unique<PlainFetcher>(*plain);
    if (const auto* keys = std::get_if<FromAws>(&source)) return make_aws_fetcher(*keys);
    if (const auto* process = std::get_if<FromAwsProcess>(&source))
      return make_aws_fetcher(*process);
    if (!pool_) {
      context_ = std::make_unique<UpstreamContext>(store_.settings_);
      pool_ = std::make_unique<Pool>(store_.settings_, *context_);
      oauth2_.emplace(Oauth2Context{*pool_, store_.settings_.state_dir});
    }
    return make_oauth2_fetcher(std::get<FromOauth2>(source), *oauth2_);
  }

  bool is_in_use(const std::weak_ptr<Slot>& slot) const {
    const std::lock_guard lock(store_.mutex_);
    const auto held = slot.lock();
    return held && !held->is_retired;
  }

  // Returns whether the value is a new one.
  bool publish(const std::weak_ptr<Slot>& weak, const Result<Fetched, std::string>& fetched) {
    const auto slot = weak.lock();
    if (!slot) return false;
    auto value = slot->value;  // No other thread writes it.
    const bool is_new = fetched && !(value && is_same(*value, fetched->value));
    if (is_new) value = with_patterns(fetched->value, value ? *value : SecretValue());
    const std::lock_guard lock(store_.mutex_);
    slot->value.swap(value);
    slot->is_failing = !fetched;
    if (fetched) slot->expiry = fetched->lifetime.expiry;
    slot->resume_all();
    return is_new;
  }

  Task<> keep_fresh(Credential credential, std::weak_ptr<Slot> slot,
                    std::shared_ptr<std::promise<std::string>> first) {
    const auto fetcher = fetcher_for(credential.from);
    auto fetched = co_await fetcher->fetch();
    publish(slot, fetched);
    first->set_value(fetched ? "" : fetched.error());
    if (!fetched) co_return;

    const Counter failures =
        store_.metrics_.counter(refresh_failures, {{"credential", credential.name}});
    Duration retry = first_retry;
    for (Moment due = fetched->lifetime.refresh; due != Moment::max() && is_in_use(slot);) {
      if (const auto left = due - WallClock::now(); left > 0s) {
        co_await wait_until(Clock::now() + std::min<Clock::duration>(left, longest_sleep));
        continue;
      }
      const std::string last_error = fetched ? "" : fetched.error();
      fetched = co_await fetcher->fetch();
      const bool is_new = publish(slot, fetched);
      if (fetched) {
        if (is_new || !last_error.empty())
          log_info(fmt::format("the credential {} was refreshed", credential.name));
        retry = first_retry;
        due = std::max<Moment>(fetched->lifetime.refresh, WallClock::now() + tick);
        continue;
      }
      failures.add();
      if (fetched.error() != last_error) {
        log_warning(fmt::format("the credential {} keeps its last value until that expires: {}",
                                credential.name, fetched.error()));
      }
      due = WallClock::now() + retry;
      if (!is_file(credential.from)) retry = std::min(2 * retry, longest_retry);
    }
  }

  SecretStore& store_;
  Loop loop_;
  Signal stopping_;
  TaskGroup* tasks_ = nullptr;
  // Its own resolver, because the workers' would outlive this loop and still post to it.
  std::unique_ptr<UpstreamContext> context_;
  std::unique_ptr<Pool> pool_;
  std::optional<Oauth2Context> oauth2_;
  std::jthread thread_;
};

SecretStore::SecretStore(const Settings& settings, Metrics& metrics)
    : settings_(settings), metrics_(metrics), logins_(settings.state_dir) {}

SecretStore::~SecretStore() = default;

SecretStore::Staged SecretStore::stage(const Snapshot& snapshot) {
  const auto is_missing = [&](const Slot& slot) {
    const std::lock_guard lock(mutex_);
    return slot.expiry == Moment::min();
  };
  Staged staged;
  std::vector<std::tuple<const Credential*, Slot*, std::future<std::string>>> fetches;
  for (const auto& credential : snapshot.settings.credentials) {
    if (credential->login() != nullptr) continue;
    const auto same = std::ranges::find_if(committed_, [&](const auto& old) {
      return old.first->name == credential->name && old.first->from == credential->from;
    });
    if (same != committed_.end() && !is_missing(*same->second)) {
      staged.emplace_back(credential, same->second);
      continue;
    }
    if (!thread_) thread_ = std::make_unique<Thread>(*this);
    const auto& slot = staged.emplace_back(credential, std::make_shared<Slot>()).second;
    fetches.emplace_back(credential.get(), slot.get(), thread_->start(*credential, slot));
  }
  std::vector<std::string> errors;
  for (auto& [credential, slot, outcome] : fetches) {
    const std::string error = outcome.get();
    if (error.empty()) continue;
    errors.push_back(fmt::format("{}: the credential {} has no value: {}",
                                 location_of(credential->source), credential->name, error));
    const std::lock_guard lock(mutex_);
    slot->value = no_value();
    slot->expiry = Moment::min();
    slot->why_missing = errors.back();
  }
  // A sandbox starts all the same, and only the calls that need such a credential are refused.
  // So does a pod's reload: a running pod cannot be given a new Secret, and must take revocations.
  const bool is_pods_reload = !settings_.pod.empty() && &snapshot.settings != &settings_;
  if (!errors.empty() && !snapshot.flags.contains("--project") && !is_pods_reload)
    throw std::runtime_error(join(errors, "; "));
  return staged;
}

void SecretStore::commit(const Staged& staged) {
  const std::lock_guard lock(mutex_);
  for (const auto& [credential, slot] : committed_) {
    slot->is_retired = std::ranges::count(staged, slot, &Staged::value_type::second) == 0;
    if (slot->is_retired) slot->resume_all();
  }
  committed_ = staged;
  std::erase_if(known_, [](const auto& entry) { return entry.second.credential.expired(); });
  for (const auto& [credential, slot] : staged) known_[credential.get()] = {credential, slot};
}

Secrets::Reading SecretStore::read(const Credential& credential) {
  if (credential.login() != nullptr) return logins_.read(credential);
  const std::lock_guard lock(mutex_);
  Slot& slot = *known_.at(&credential).slot;
  if (!slot.why_missing.empty()) log_warning(std::exchange(slot.why_missing, {}));
  return {slot.state(), slot.value};
}

void SecretStore::when_fetched(const Credential& credential, std::function<void()> resume) {
  const std::lock_guard lock(mutex_);
  Slot& slot = *known_.at(&credential).slot;
  slot.waiting.push_back(std::move(resume));
  if (slot.state() != State::being_fetched) slot.resume_all();
}

}  // namespace postern
