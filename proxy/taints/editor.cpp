#include "proxy/taints/editor.hpp"

#include <future>
#include <stdexcept>

#include "proxy/taints/replication.hpp"
#include "proxy/telemetry/health.hpp"
#include "proxy/telemetry/metrics.hpp"

namespace postern {

struct TaintEditor::Store {
  Store(const Settings& settings, StoreClient::FetchPassword fetch_password)
      : client(settings, health, metrics, fetch_password) {}

  Health health;
  Metrics metrics;
  StoreClient client;
};

TaintEditor::TaintEditor(const Settings& settings, StoreClient::FetchPassword fetch_password)
    : folder_(settings.state_dir),
      store_(settings.store ? std::make_unique<Store>(settings, fetch_password) : nullptr) {}

TaintEditor::~TaintEditor() {
  if (store_) store_->client.stop();
}

TaintLedger TaintEditor::exchange(const std::string& account,
                                  const std::vector<TaintChange>& changes) {
  TaintLedger ledger = folder_.read(account);
  if (!store_) return ledger;
  const auto answer = std::make_shared<std::promise<Result<TaintLedger, std::string>>>();
  auto answered = answer->get_future();
  TaintReplication(store_->client)
      .update(account, ledger, changes, [answer](Result<TaintLedger, std::string> got) {
        answer->set_value(std::move(got));
      });
  const auto stored = answered.get();
  if (!stored) throw std::runtime_error("the store has the taints, and: " + stored.error());
  ledger.merge(*stored);
  return ledger;
}

TaintLedger TaintEditor::read(const std::string& account) { return exchange(account, {}); }

void TaintEditor::clear(const std::string& account, const std::string& name,
                        const std::string& user) {
  const TaintChange change = TaintChange::clearing(name, user);
  const TaintLedger known = exchange(account, {change});
  folder_.update(account, [&](TaintLedger& ledger) {
    ledger.merge(known);
    if (!store_) ledger.apply(change);
  });
}

void TaintEditor::open_port(const std::string& account, std::uint16_t port) {
  TaintLedger known = read(account);
  for (auto& [name, mark] : known.marks) {
    if (mark.is_held()) mark.taint.open_ports.insert(port);
  }
  folder_.update(account, [&](TaintLedger& ledger) { ledger.merge(known); });
}

}  // namespace postern
