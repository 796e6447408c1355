#include "proxy/store/client.hpp"

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "proxy/net/task_group.hpp"
#include "proxy/store/connection.hpp"
#include "proxy/telemetry/health.hpp"
#include "proxy/telemetry/metrics.hpp"

namespace postern {
namespace {

using Opened = Result<std::unique_ptr<StoreConnection>, std::string>;

constexpr Metric store_up{"postern_store_up", "Whether the store can be reached and written to."};
constexpr Metric store_commands{"postern_store_commands_total",
                                "Commands for the store, by whether they were carried out."};
constexpr std::chrono::seconds time_between_probes{1};
constexpr std::chrono::milliseconds time_between_tries{250};

// Unlike PING, this fails on a store that is read-only, is full, or allows no scripts.
constexpr std::string_view probe_script = "return redis.call('SET', KEYS[1], 1, 'PX', 10000)";

struct Subscription {
  std::string channel;
  std::function<void(std::string_view)> on_message;
  std::function<void(bool)> on_state;
};

// The store is the operator's own, and is never behind the upstream proxy.
Settings for_dialling(Settings settings) {
  settings.upstream.proxy.reset();
  const auto& roots = settings.store->ca;
  settings.upstream.ca.insert(settings.upstream.ca.end(), roots.begin(), roots.end());
  return settings;
}

Task<> pause_for(Duration time) { co_await wait_until(Clock::now() + time); }

// Until the connection fails, and gives the reason. `on_success` follows each answer.
Task<std::string> keep_probing(StoreConnection& connection, std::vector<std::string> probe,
                               std::function<void()> on_success) {
  while (true) {
    if (const auto answer = co_await connection.ask(probe); !answer) {
      connection.fail(answer.error().message);
      co_return connection.failure();
    }
    on_success();
    const Deadline next = Clock::now() + time_between_probes;
    while (connection.failure().empty() && co_await wait_until(next, &connection.changed())) {
    }
  }
}

}  // namespace

class StoreClient::State {
 public:
  State(const Settings& settings, Health& health, Metrics& metrics, FetchPassword fetch_password)
      : settings_(for_dialling(settings)),
        fetch_password_(fetch_password),
        health_(health),
        up_(metrics.gauge(store_up)),
        succeeded_(metrics.counter(store_commands, {{"result", "ok"}})),
        failed_(metrics.counter(store_commands, {{"result", "failed"}})),
        upstream_(settings_) {
    if (store().secure) upstream_.tls.load_system_roots();
    auto first_try = first_try_->get_future();
    thread_ = std::jthread([this] { loop_.run(serve()); });
    first_try.wait();
  }
  ~State() { stop(); }

  std::string key(std::string_view kind, std::string_view name) const {
    return fmt::format("{}:v1:{}:{}", store().prefix, kind, name);
  }
  void post(std::function<void()> action) { loop_.post(std::move(action)); }
  void stop() {
    post([this] { stopping_.notify(); });
    if (thread_.joinable()) thread_.join();
  }

  // These are for its own thread.
  void send(const std::vector<std::string>& command, OnResult done);
  void subscribe(Subscription subscription) {
    if (tasks_ != nullptr) tasks_->spawn(keep_subscribed(std::move(subscription)));
  }
  void repeat(std::function<void()> action) { repeated_.push_back(std::move(action)); }

 private:
  const StoreSettings& store() const { return *settings_.store; }
  Task<> serve();
  Task<Opened> open();
  Task<> keep_connected();
  Task<> keep_subscribed(Subscription subscription);
  void report(std::string failure);

  Settings settings_;
  FetchPassword fetch_password_;
  Health& health_;
  Gauge up_;
  Counter succeeded_;
  Counter failed_;
  Loop loop_;  // It outlives the resolver, which posts to it.
  UpstreamContext upstream_;
  std::optional<std::promise<void>> first_try_{std::in_place};
  StoreConnection* connection_ = nullptr;  // Null while the store is down.
  std::string failure_;
  std::vector<std::function<void()>> repeated_;
  TaskGroup* tasks_ = nullptr;
  Signal stopping_;
  std::jthread thread_;
};

Task<> StoreClient::State::serve() {
  TaskGroup tasks;
  tasks_ = &tasks;
  tasks.spawn(keep_connected());
  co_await stopping_;
  tasks_ = nullptr;
  const Deadline deadline = Clock::now() + store().timeout;
  while (connection_ != nullptr && !connection_->is_idle() && Clock::now() < deadline)
    co_await pause_for(Duration(1));
  connection_ = nullptr;
}

// The password and the address are looked up each time, since either may have changed.
Task<Opened> StoreClient::State::open() {
  Secret password;
  if (store().password) {
    const auto fetched = co_await fetch_password_(store());
    if (!fetched) co_return "there is no password: " + fetched.error();
    password = *fetched;
  }
  Dialler dialler(settings_, upstream_);
  co_return co_await StoreConnection::open(store(), dialler, password);
}

// Empty for none.
void StoreClient::State::report(std::string failure) {
  failure_ = std::move(failure);
  up_.set(failure_.empty() ? 1 : 0);
  if (failure_.empty()) {
    health_.recover("store");
  } else {
    health_.fail("store", fmt::format("{} cannot be used: {}", store().server.text(), failure_));
  }
  if (auto first = std::exchange(first_try_, std::nullopt)) first->set_value();
}

Task<> StoreClient::State::keep_connected() {
  const std::vector<std::string> probe{"EVAL", std::string(probe_script), "1", key("probe", "")};
  while (true) {
    if (const Opened opened = co_await open(); opened) {
      const auto on_success = [this, connection = opened->get()] {
        connection_ = connection;
        report("");
        for (const auto& action : repeated_) action();
      };
      std::string failure = co_await keep_probing(**opened, probe, on_success);
      connection_ = nullptr;
      report(std::move(failure));
    } else {
      report(opened.error());
    }
    co_await pause_for(time_between_tries);
  }
}

// On a connection of its own, since one that has subscribed takes no other commands.
Task<> StoreClient::State::keep_subscribed(Subscription subscription) {
  const std::vector<std::string> subscribe{"SUBSCRIBE", subscription.channel};
  std::optional<bool> told;
  const auto tell = [&](bool is_subscribed) {
    if (std::exchange(told, is_subscribed) != is_subscribed) subscription.on_state(is_subscribed);
  };
  while (true) {
    if (connection_ != nullptr) {
      if (const Opened opened = co_await open(); opened) {
        (*opened)->on_message = subscription.on_message;
        // Subscribing again changes nothing, and so serves as the probe.
        co_await keep_probing(**opened, subscribe, [&] { tell(connection_ != nullptr); });
      }
    }
    tell(false);
    co_await pause_for(time_between_tries);
  }
}

void StoreClient::State::send(const std::vector<std::string>& command, OnResult done) {
  auto counted = [this, done = std::move(done)](StoreResult result) {
    (result ? succeeded_ : failed_).add();
    if (done) done(std::move(result));
  };
  if (connection_ == nullptr) return counted(StoreError{failure_});
  connection_->send(command, std::move(counted));
}

StoreClient::StoreClient(const Settings& settings, Health& health, Metrics& metrics,
                         FetchPassword fetch_password)
    : state_(std::make_unique<State>(settings, health, metrics, fetch_password)) {}

StoreClient::~StoreClient() = default;

std::string StoreClient::key(std::string_view kind, std::string_view name) const {
  return state_->key(kind, name);
}

void StoreClient::send(std::vector<std::string> command, OnResult done) {
  state_->post([&state = *state_, command = std::move(command), done = std::move(done)]() mutable {
    state.send(command, std::move(done));
  });
}

// The script goes along each time. By its hash, a store that has restarted would cost a second
// trip.
void StoreClient::eval(std::string_view script, const std::vector<std::string>& keys,
                       const std::vector<std::string>& arguments, OnResult done) {
  std::vector<std::string> command{"EVAL", std::string(script), std::to_string(keys.size())};
  command.insert(command.end(), keys.begin(), keys.end());
  command.insert(command.end(), arguments.begin(), arguments.end());
  send(std::move(command), std::move(done));
}

void StoreClient::subscribe(std::string channel, std::function<void(std::string_view)> on_message,
                            std::function<void(bool)> on_state) {
  state_->post(
      [&state = *state_, one = Subscription{std::move(channel), std::move(on_message),
                                            std::move(on_state)}] { state.subscribe(one); });
}

void StoreClient::repeat(std::function<void()> action) {
  state_->post([&state = *state_, action = std::move(action)] { state.repeat(action); });
}

void StoreClient::stop() { state_->stop(); }

}  // namespace postern
