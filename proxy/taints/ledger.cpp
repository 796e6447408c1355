#include "proxy/taints/ledger.hpp"

#include <array>
#include <ctime>

#include <boost/json/value.hpp>
#include <fmt/chrono.h>

#include "base/text.hpp"
#include "filters/inference/state.hpp"
#include "policy/taint_set.hpp"

namespace postern {
namespace {

constexpr auto taint_texts = std::to_array<std::pair<std::string_view, std::string Taint::*>>({
    {"name", &Taint::name},
    {"time", &Taint::time},
    {"request", &Taint::request},
    {"entry", &Taint::entry},
    {"binary", &Taint::binary},
    {"method", &Taint::method},
    {"host", &Taint::host},
    {"path", &Taint::path},
});

std::string time_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

void add_members(const Taint& taint, boost::json::object& object) {
  for (const auto& [key, member] : taint_texts) {
    if (!(taint.*member).empty()) object[key] = taint.*member;
  }
  if (taint.port != 0) object["port"] = taint.port;
  if (!taint.open_ports.empty())
    object["open_ports"] = boost::json::array(taint.open_ports.begin(), taint.open_ports.end());
}

std::uint16_t port_in(json::Value value) {
  const std::int64_t number = value.integer().value_or(0);
  return number < 0 || number > UINT16_MAX ? 0 : static_cast<std::uint16_t>(number);
}

}  // namespace

TaintChange TaintChange::adding(Taint taint) {
  taint.time = time_now();
  return {{.taint = std::move(taint)}, true};
}

TaintChange TaintChange::clearing(std::string name, std::string user) {
  return {{.taint = {.name = std::move(name), .time = time_now()}, .cleared_by = std::move(user)},
          false};
}

std::vector<Taint> TaintLedger::held() const {
  std::vector<Taint> taints;
  for (const auto& [name, mark] : marks) {
    if (mark.is_held()) taints.push_back(mark.taint);
  }
  return taints;
}

bool TaintLedger::holds(std::string_view name) const {
  const auto found = marks.find(name);
  return found != marks.end() && found->second.is_held();
}

void TaintLedger::apply(const TaintChange& change) {
  if (holds(change.mark.taint.name) == change.adds) return;
  TaintMark& mark = marks[change.mark.taint.name];
  mark = {mark.epoch + 1, change.mark.taint, change.mark.cleared_by};
}

bool TaintLedger::merge(const TaintLedger& other) {
  bool has_changed = false;
  for (const auto& [name, theirs] : other.marks) {
    TaintMark& own = marks[name];
    if (theirs.epoch > own.epoch) {
      own = theirs;
      has_changed = true;
    } else if (theirs.epoch == own.epoch) {
      for (const auto port : theirs.taint.open_ports)
        has_changed |= own.taint.open_ports.insert(port).second;
    }
  }
  return has_changed;
}

boost::json::object to_json(const TaintMark& mark) {
  boost::json::object object;
  add_members(mark.taint, object);
  if (!mark.cleared_by.empty()) object["cleared_by"] = mark.cleared_by;
  return object;
}

std::optional<TaintMark> read_mark(json::Value written, std::int64_t epoch) {
  TaintMark mark{.epoch = static_cast<std::uint64_t>(epoch),
                 .cleared_by = std::string(written["cleared_by"].text())};
  for (const auto& [key, member] : taint_texts) mark.taint.*member = written[key].text();
  mark.taint.port = port_in(written["port"]);
  for (const json::Value port : written["open_ports"].items())
    mark.taint.open_ports.insert(port_in(port));
  // A changed digit of the epoch must not pass for a `--clear`.
  if (epoch < 1 || taint_name(mark.taint.name) != mark.taint.name ||
      mark.is_held() != mark.cleared_by.empty())
    return std::nullopt;
  return mark;
}

boost::json::object to_json(const Taint& taint, std::string_view account) {
  const bool is_project = account.starts_with(project_account_prefix);
  boost::json::object object{{"taint", taint.name}, {"workload", is_project ? "default" : account}};
  if (is_project)
    object["project"] = percent_decode(account.substr(project_account_prefix.size())).value_or("");
  add_members(taint, object);
  return object;
}

}  // namespace postern
