#include "proxy/state/shared_budgets.hpp"

#include <random>
#include <utility>

#include <fmt/core.h>

namespace postern {
namespace {

using Of = Budgets::Shortage::Of;

constexpr Duration hold_time = std::chrono::seconds(30);
constexpr Duration time_between_renewals = std::chrono::seconds(10);

// A hold is "INPUT OUTPUT UNTIL". The call of one that has lapsed had been sent, so its input is
// charged. It stays as "lapsed INPUT UNTIL", in case its replica was only cut off and still
// settles. A settlement removes the field, and so is safe to repeat.
constexpr std::string_view script = R"lua(
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local key, step, own = KEYS[1], ARGV[1], ARGV[2]
local per, most_tokens, most_calls, input, output, spent, hold_time = unpack(ARGV, 3)
per = tonumber(per)
local saved = redis.call('HMGET', key, 'since', 'tokens', 'calls', own)
local since, tokens, calls = math.min(tonumber(saved[1]) or now, now), tonumber(saved[2]) or 0, tonumber(saved[3]) or 0
if now - since >= per then since, tokens, calls = now, 0, 0 end
local hold, answer = string.format('%s %s %.0f', input, output, now + hold_time), {}
if step ~= 'reserve' and not saved[4] then return answer end
if step == 'settle' then
  tokens = tokens + math.max(spent - (saved[4]:match('^lapsed (%d+)') or 0), 0)
  redis.call('HDEL', key, own)
elseif step == 'renew' then
  if not saved[4]:match('^lapsed') then redis.call('HSET', key, own, hold) end
else
  local held, fields = 0, redis.call('HGETALL', key)
  for i = 1, #fields, 2 do
    local first, second, ends = fields[i + 1]:match('^(%w+) (%d+) (%d+)$')
    if ends and now < tonumber(ends) then
      if first ~= 'lapsed' then held = held + first + second end
    elseif first == 'lapsed' then
      redis.call('HDEL', key, fields[i])
    elseif first then
      tokens = tokens + first
      redis.call('HSET', key, fields[i], string.format('lapsed %s %.0f', first, now + per))
    end
  end
  local short = tokens >= tonumber(most_tokens) and 1 or calls >= tonumber(most_calls) and 2
    or tokens + held >= tonumber(most_tokens) and 3 or 0
  if short == 0 then
    calls = calls + 1
    redis.call('HSET', key, own, hold)
  end
  answer = {short, since + per - now}
end
redis.call('HSET', key, 'since', since, 'tokens', tokens, 'calls', calls)
redis.call('PEXPIRE', key, per + hold_time)
return answer
)lua";

std::optional<Budgets::Shortage> read_shortage(const StoreResult& result) {
  const auto numbers = result ? counts_in(*result) : std::vector<std::int64_t>();
  if (numbers.size() != 2) return Budgets::Shortage{Of::store, {}};
  const Duration left(numbers[1]);
  switch (numbers[0]) {
    case 0: return std::nullopt;
    case 1: return Budgets::Shortage{Of::tokens, left};
    case 2: return Budgets::Shortage{Of::calls, left};
    default: return Budgets::Shortage{Of::tokens_not_held, left};
  }
}

}  // namespace

SharedBudgets::SharedBudgets(StoreClient& store) : store_(store) {
  std::random_device source;
  replica_ = fmt::format("{:016x}", std::uniform_int_distribution<std::uint64_t>()(source));
  store_.repeat([this] { keep_up(); });
}

void SharedBudgets::run(std::string_view step, const Reservation& reservation, const Hold& hold,
                        StoreClient::OnResult done) {
  const Budget& budget = reservation.budget;
  store_.eval(script, {store_.key("budget", reservation.account)},
              {std::string(step), hold.field, std::to_string(budget.per.count()),
               std::to_string(budget.tokens), std::to_string(budget.calls),
               std::to_string(reservation.input), std::to_string(reservation.output),
               std::to_string(hold.spent.value_or(0)), std::to_string(hold_time.count())},
              std::move(done));
}

void SharedBudgets::reserve(std::shared_ptr<Reservation> reservation, std::function<void()> done) {
  const std::scoped_lock lock(mutex_);
  const Hold& hold = holds_[reservation] = {fmt::format("hold:{}:{}", replica_, ++last_hold_)};
  run("reserve", *reservation, hold,
      [this, reservation, done = std::move(done)](const StoreResult& result) {
        reservation->shortage = read_shortage(result);
        if (reservation->shortage && (result || !result.error().may_have_run)) {
          const std::scoped_lock answered(mutex_);
          holds_.erase(reservation);
        }
        done();
      });
}

void SharedBudgets::settle(std::shared_ptr<Reservation> reservation, std::uint64_t spent) {
  const std::scoped_lock lock(mutex_);
  const auto found = holds_.find(reservation);
  if (found == holds_.end()) return;
  found->second.spent = spent;
  send_settlement(found->first, found->second);
}

void SharedBudgets::send_settlement(const Owner& owner, const Hold& hold) {
  run("settle", *owner, hold, [this, owner](const StoreResult& result) {
    const std::scoped_lock lock(mutex_);
    if (result) holds_.erase(owner);
    if (const auto found = holds_.find(owner); found != holds_.end()) found->second.is_due = true;
  });
}

void SharedBudgets::keep_up() {
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  const bool renews = now >= next_renewal_;
  if (renews) next_renewal_ = now + time_between_renewals;
  for (auto& [owner, hold] : holds_) {
    if (std::exchange(hold.is_due, false)) send_settlement(owner, hold);
    if (renews && !hold.spent) run("renew", *owner, hold, nullptr);
  }
}

}  // namespace postern
