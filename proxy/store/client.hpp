// The client of the store that replicas share. It has a thread of its own, keeps connected, and
// tells /readyz when it is not. Any thread may call it. Callbacks run on its thread, and must not
// block.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/secret.hpp"
#include "proxy/net/task.hpp"
#include "proxy/store/reply.hpp"

namespace postern {

class Health;
class Metrics;
struct Settings;
struct StoreSettings;

class StoreClient {
 public:
  using OnResult = std::function<void(StoreResult)>;
  using FetchPassword = Task<Result<Secret, std::string>> (*)(const StoreSettings&);

  // `settings.store` is not null. It returns once the first try to connect has ended, either way.
  StoreClient(const Settings& settings, Health& health, Metrics& metrics,
              FetchPassword fetch_password);
  ~StoreClient();

  // PREFIX:v1:KIND:NAME, for a key or a channel.
  std::string key(std::string_view kind, std::string_view name) const;

  // Commands run in the order of these calls, in one round trip each, and are never repeated.
  // `done` may be empty. It is called once: within store.timeout, and at once while the store is
  // down.
  void send(std::vector<std::string> command, OnResult done);
  // A Lua script, which the store runs atomically.
  void eval(std::string_view script, const std::vector<std::string>& keys,
            const std::vector<std::string>& arguments, OnResult done);

  // `on_state` hears true each time that the subscription is in force, and false when it is lost or
  // cannot be made. Messages in between are missed, so read the state again after true. Commands
  // can be sent by then.
  void subscribe(std::string channel, std::function<void(std::string_view message)> on_message,
                 std::function<void(bool is_subscribed)> on_state);
  // Has `action` called about once a second while the store is up, and as soon as it is back.
  void repeat(std::function<void()> action);

  // Waits for the answers to what was sent, up to store.timeout. No callback runs afterwards.
  void stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace postern
