#include "proxy/state/shared_quotas.hpp"

#include <utility>

namespace postern {
namespace {

using Kind = QuotaAnswer::Kind;

// As take_from() in quota_counts.cpp. It answers a QuotaAnswer, as a list of integers.
constexpr std::string_view take_script = R"lua(
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local leased, divisor, lease_time = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local counts, short, longest, only_lent, valid = {}, nil, 0, true, 0
for i, key in ipairs(KEYS) do
  local limit, per, amount = tonumber(ARGV[4 * i]), tonumber(ARGV[4 * i + 1]), tonumber(ARGV[4 * i + 2])
  local saved = redis.call('HMGET', key, 'since', 'used', 'lent_until')
  local since, used, lent = math.min(tonumber(saved[1]) or now, now), tonumber(saved[2]) or 0, tonumber(saved[3]) or 0
  if now - since >= per then since, used, lent = now, 0, 0 end
  local left = since + per - now
  if limit - used < math.max(amount, 1) then
    only_lent = only_lent and now < lent and amount <= limit
    if left > longest then short, longest = i, left end
  elseif ARGV[4 * i + 3] == 'bytes' then
    leased = math.min(leased, math.floor((limit - used - amount) / divisor))
    if valid == 0 or left < valid then valid = left end
  end
  counts[i] = {since, used + amount, lent, left}
end
if short then return {only_lent and 2 or 1, short - 1, longest, 0} end
local answer = {0, 0, valid, leased}
for i, key in ipairs(KEYS) do
  local since, used, lent, left = unpack(counts[i])
  if leased > 0 then lent = now + 2 * lease_time end
  redis.call('HSET', key, 'since', since, 'used', used + leased, 'lent_until', lent)
  redis.call('PEXPIRE', key, left)
  answer[4 + i] = since
end
return answer
)lua";

constexpr std::string_view give_back_script = R"lua(
for i, key in ipairs(KEYS) do
  local saved = redis.call('HMGET', key, 'since', 'used')
  if tonumber(saved[1]) == tonumber(ARGV[2 * i - 1]) then
    redis.call('HSET', key, 'used', math.max(saved[2] - ARGV[2 * i], 0))
  end
end
)lua";

QuotaAnswer read_answer(const StoreResult& result, std::size_t counters) {
  constexpr std::size_t fixed = 4;
  if (!result) return {};
  const auto numbers = counts_in(*result);
  if (numbers.size() < fixed || numbers[0] > static_cast<std::int64_t>(Kind::lent)) return {};
  QuotaAnswer answer{static_cast<Kind>(numbers[0]),
                     static_cast<std::size_t>(numbers[1]),
                     Duration(numbers[2]),
                     static_cast<std::uint64_t>(numbers[3]),
                     {numbers.begin() + fixed, numbers.end()}};
  const bool fits =
      answer.kind == Kind::granted ? answer.periods.size() == counters : answer.counter < counters;
  return fits ? answer : QuotaAnswer{};
}

}  // namespace

void SharedQuotas::take(const QuotaDemand& demand, std::function<void(QuotaAnswer)> done) {
  std::vector<std::string> keys;
  std::vector arguments{std::to_string(demand.lease.value_or(0)), std::to_string(lease_divisor),
                        std::to_string(lease_time.count())};
  for (const QuotaCounter& counter : demand.counters) {
    keys.push_back(store_.key("quota", counter.key));
    arguments.insert(
        arguments.end(),
        {std::to_string(counter.limit), std::to_string(counter.per.count()),
         std::to_string(demand.amount_for(counter)), counter.counts_bytes ? "bytes" : "requests"});
  }
  store_.eval(take_script, keys, arguments,
              [done = std::move(done), counters = keys.size()](const StoreResult& result) {
                done(read_answer(result, counters));
              });
}

void SharedQuotas::give_back(std::vector<QuotaRefund> refunds) {
  std::vector<std::string> keys;
  std::vector<std::string> arguments;
  for (const QuotaRefund& refund : refunds) {
    keys.push_back(store_.key("quota", refund.key));
    arguments.push_back(std::to_string(refund.period));
    arguments.push_back(std::to_string(refund.amount));
  }
  store_.eval(give_back_script, keys, arguments, nullptr);
}

}  // namespace postern
