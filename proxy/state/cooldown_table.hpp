// The backends that have failed one workload lately. It is kept over a reload, and not over a
// restart.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "filters/inference/state.hpp"

namespace postern {

class CooldownTable final : public Cooldowns {
 public:
  // A key holds a model's name, which a workload may choose.
  static constexpr std::size_t max_entries = 4096;

  std::optional<Cooldown> find(std::string_view key) override;
  void begin(std::string_view key, Cooldown cooldown) override;

 private:
  struct Entry {
    std::chrono::steady_clock::time_point end;
    bool was_asked_for;
  };

  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace postern
