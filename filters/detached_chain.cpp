#include "filters/detached_chain.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "filters/no_exchange.hpp"

namespace postern {

ExchangeControl& detached_exchange() {
  struct WithClock final : NoExchange {
    std::chrono::steady_clock::time_point now() const override {
      return std::chrono::steady_clock::now();
    }
  };
  static WithClock exchange;
  return exchange;
}

// The originals are moved here, so that what filters have noted of them stays valid.
struct DetachedChain::Parts final : MessageGate {
  Parts(std::unique_ptr<Chain> its_chain, std::shared_ptr<const ConnectionAdmission> its_admission,
        const CallParts& from)
      : admission(std::move(its_admission)),
        request(std::move(from.request)),
        body(std::exchange(from.body, {})),
        info(std::move(from.info)),
        weight(body.weight()),
        chain(std::move(its_chain)) {
    from.request = request;
    from.info = info;
    chain->rebind({request, body, info, services, detached_exchange(), from.id, from.kind}, *this);
  }

  bool are_read() const override {
    return std::ranges::any_of(admission->chain, [&](const FilterFactory* filter) {
      return filter->reads_messages(chain->call());
    });
  }
  MessageOutcome submit(Message& /*message*/) override { throw no_messages(); }
  void refuse(Message& /*message*/, Refusal /*why*/) override { throw no_messages(); }
  static std::logic_error no_messages() {
    return std::logic_error("a message comes before its upgrade is authorized");
  }

  std::shared_ptr<const ConnectionAdmission> admission;
  Request request;
  BufferedBody body;
  StreamInfo info;
  Dispatcher dispatcher;  // Not the one `without_waiting`: the driver takes over a filter's wait.
  Services services{&dispatcher};
  std::size_t weight;
  std::unique_ptr<Chain> chain;
};

DetachedChain::DetachedChain(std::unique_ptr<Chain> chain,
                             std::shared_ptr<const ConnectionAdmission> admission,
                             const CallParts& parts)
    : parts_(std::make_shared<Parts>(std::move(chain), std::move(admission), parts)),
      answer_(parts.exchange, working_bytes(parts_->weight),
              [own = parts_] { return own->chain->authorize(); }) {}

std::unique_ptr<Chain> DetachedChain::reattach(const CallParts& parts, MessageGate& messages) {
  parts.request = std::move(parts_->request);
  parts.body = std::move(parts_->body);
  parts.info = std::move(parts_->info);
  parts_->chain->rebind(parts, messages);
  return std::move(parts_->chain);
}

}  // namespace postern
