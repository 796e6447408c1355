// What inference routing remembers from one call to the next. Any thread may use these.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/inference.hpp"

namespace postern {

// An account has a workload's name or, under `postern run`, this and the project's folder.
constexpr std::string_view project_account_prefix = "project:";

// Which account created each response that a provider keeps, and on which route.
class ResponseOwners {
 public:
  virtual void add(std::string_view account, std::string_view id, std::string_view route) = 0;
  // Nothing if this account did not create it.
  virtual std::optional<std::string> route_of(std::string_view account, std::string_view id) = 0;
  virtual bool has_owner(std::string_view id) = 0;

 protected:
  ~ResponseOwners() = default;
};

// What each account has spent in its current period. Neither call blocks, and they take effect in
// the order in which they were made.
class Budgets {
 public:
  struct Shortage {
    enum class Of : std::uint8_t { tokens, calls, tokens_not_held, storage, store };
    Of of;
    Duration until_renewal;
  };

  struct Reservation {
    std::string account;
    Budget budget;
    std::uint64_t input = 0;
    std::uint64_t output = 0;
    std::optional<Shortage> shortage;  // The answer. Read it only after `done`.
  };

  // Counts a call, and sets its tokens aside until it is settled. Any thread may call `done`.
  virtual void reserve(std::shared_ptr<Reservation> reservation, std::function<void()> done) = 0;
  // Once for each reservation, even one that was refused or is not yet answered.
  virtual void settle(std::shared_ptr<Reservation> reservation, std::uint64_t spent) = 0;

 protected:
  ~Budgets() = default;
};

// Backends that have failed lately.
class Cooldowns {
 public:
  struct Cooldown {
    Duration left;
    bool was_asked_for;  // By Retry-After.
  };

  virtual std::optional<Cooldown> find(std::string_view key) = 0;
  virtual void begin(std::string_view key, Cooldown cooldown) = 0;

 protected:
  ~Cooldowns() = default;
};

}  // namespace postern
