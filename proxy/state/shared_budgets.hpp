// Budgets in the store. An account is a hash of what it has spent, with a field for each running
// call. The replica of that call keeps renewing the field, so that a killed one holds no tokens.
#pragma once

#include <map>
#include <mutex>

#include "filters/inference/state.hpp"
#include "proxy/store/client.hpp"

namespace postern {

class SharedBudgets final : public Budgets {
 public:
  explicit SharedBudgets(StoreClient& store);

  void reserve(std::shared_ptr<Reservation> reservation, std::function<void()> done) override;
  void settle(std::shared_ptr<Reservation> reservation, std::uint64_t spent) override;

 private:
  // A reservation that the store may have, until it has confirmed the settlement.
  struct Hold {
    std::string field;
    std::optional<std::uint64_t> spent;
    bool is_due = false;  // Its settlement has failed, and is to be sent again.
  };
  using Owner = std::shared_ptr<Reservation>;

  void run(std::string_view step, const Reservation& reservation, const Hold& hold,
           StoreClient::OnResult done);
  void send_settlement(const Owner& owner, const Hold& hold);
  void keep_up();

  StoreClient& store_;
  std::string replica_;
  std::mutex mutex_;
  std::uint64_t last_hold_ = 0;
  std::map<Owner, Hold> holds_;
  std::chrono::steady_clock::time_point next_renewal_;
};

}  // namespace postern
