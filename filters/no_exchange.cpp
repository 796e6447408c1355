#include "filters/no_exchange.hpp"

#include "filters/http/memory_reservation.hpp"

namespace postern {

std::unique_ptr<MemoryReservation> NoExchange::reserve_memory() {
  struct Unlimited final : MemoryReservation {
    bool resize(std::size_t /*bytes*/) override { return true; }
    Room request(std::size_t /*bytes*/) override { return Room::granted; }
  };
  return std::make_unique<Unlimited>();
}

Refusal undecided() {
  return {Reason::no_rule_matched, "the decision waits for a service that only the server can ask"};
}

}  // namespace postern
