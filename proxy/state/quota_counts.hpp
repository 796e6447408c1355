// The arithmetic of quotas, and quotas.json. proxy/state/shared_quotas.cpp has the same arithmetic
// as a script for the store.
#pragma once

#include <filesystem>
#include <map>

#include "proxy/state/quota_ledger.hpp"

namespace postern {

// Times are milliseconds since 1970.
struct QuotaCount {
  std::int64_t since = 0;
  std::int64_t per = 0;
  std::int64_t used = 0;
  std::int64_t lent_until = 0;

  bool operator==(const QuotaCount&) const = default;
};
using QuotaCounts = std::map<std::string, QuotaCount, std::less<>>;

void drop_ended_periods(QuotaCounts& counts, std::int64_t now);
// After that.
QuotaAnswer take_from(QuotaCounts& counts, const QuotaDemand& demand, std::int64_t now);
void give_back_to(QuotaCounts& counts, const QuotaRefund& refund);

// Empty if there is no such file. Throws std::runtime_error, naming it.
QuotaCounts read_quota_file(const std::filesystem::path& file);
std::string format_quota_file(const QuotaCounts& counts);

}  // namespace postern
