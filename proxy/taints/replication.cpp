#include "proxy/taints/replication.hpp"

#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "proxy/store/client.hpp"

namespace postern {
namespace {

// A field's value is the epoch, a space and the mark. After the channel and the account, each
// change is three arguments: the name, the mark, and its epoch or else "add" or "clear".
constexpr std::string_view update_script = R"(
local has_changed = false
for i = 3, #ARGV, 3 do
  local stored = redis.call('HGET', KEYS[1], ARGV[i])
  local epoch = stored and tonumber(string.match(stored, '^%d+')) or 0
  local wanted = tonumber(ARGV[i + 2])
  if not wanted then
    wanted = ((epoch % 2 == 1) == (ARGV[i + 2] == 'add')) and epoch or epoch + 1
  end
  if wanted > epoch then
    redis.call('HSET', KEYS[1], ARGV[i], string.format('%d', wanted) .. ' ' .. ARGV[i + 1])
    has_changed = true
  end
end
if has_changed then redis.call('PUBLISH', ARGV[1], ARGV[2]) end
return redis.call('HGETALL', KEYS[1])
)";

Result<TaintLedger, std::string> ledger_in(const StoreResult& result) {
  if (!result) return result.error().message;
  TaintLedger ledger;
  for (std::size_t at = 0; at + 1 < result->items.size(); at += 2) {
    const auto [epoch, text] = cut(result->items[at + 1].text, ' ');
    const auto document = json::Document::parse(text);
    const auto number = static_cast<std::int64_t>(parse_unsigned(epoch).value_or(0));
    const auto mark = document ? read_mark(document->root(), number) : std::nullopt;
    if (!mark || mark->taint.name != result->items[at].text)
      return std::string("a taint in the store is damaged");
    ledger.marks[mark->taint.name] = *mark;
  }
  return ledger;
}

// A port is one machine's.
void add_arguments(TaintMark mark, std::string epoch, std::vector<std::string>& arguments) {
  mark.taint.open_ports.clear();
  arguments.insert(arguments.end(),
                   {mark.taint.name, json::serialize(to_json(mark)), std::move(epoch)});
}

std::string channel_in(const StoreClient& store) { return store.key("changed", "taints"); }

}  // namespace

void TaintReplication::read(const std::string& account, OnLedger done) {
  store_.send({"HGETALL", store_.key("taints", account)},
              [done = std::move(done)](const StoreResult& result) { done(ledger_in(result)); });
}

void TaintReplication::update(const std::string& account, const TaintLedger& known,
                              const std::vector<TaintChange>& changes, OnLedger done) {
  std::vector<std::string> arguments{channel_in(store_), account};
  for (const auto& [name, mark] : known.marks)
    add_arguments(mark, std::to_string(mark.epoch), arguments);
  for (const TaintChange& change : changes)
    add_arguments(change.mark, change.adds ? "add" : "clear", arguments);
  store_.eval(update_script, {store_.key("taints", account)}, arguments,
              [done = std::move(done)](const StoreResult& result) { done(ledger_in(result)); });
}

void TaintReplication::watch(
    const std::function<void(std::optional<std::string_view>)>& on_change) {
  store_.subscribe(channel_in(store_), on_change, [on_change](bool is_subscribed) {
    if (is_subscribed) on_change(std::nullopt);
  });
}

}  // namespace postern
