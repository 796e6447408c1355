#include "proxy/takeover/predecessors.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "proxy/takeover/counters.hpp"
#include "proxy/takeover/rules_message.hpp"

namespace postern::takeover {
namespace {

constexpr Metric predecessor_count{
    "postern_predecessors",
    "Servers that this one took over from, and that still have connections."};
constexpr std::chrono::seconds apply_timeout{5};

}  // namespace

class Predecessors::Membership {
 public:
  explicit Membership(Predecessors& all) : all_(all), place_(all.links_.emplace(all.links_.end())) {
    ++all_.seen_;
    changed();
  }
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership() {
    all_.links_.erase(place_);
    changed();
  }

  Link& link() { return *place_; }

 private:
  void changed() {
    all_.count_.set(static_cast<double>(all_.size()));
    all_.has_progress_.notify();
  }

  Predecessors& all_;
  std::list<Link>::iterator place_;
};

Predecessors::Predecessors(std::shared_ptr<const Snapshot> snapshot, AuditLog& audit_log,
                           Metrics& metrics)
    : snapshot_(std::move(snapshot)),
      audit_log_(audit_log),
      metrics_(metrics),
      count_(metrics.gauge(predecessor_count)) {}

Task<> Predecessors::lead(Stream& stream) {
  Membership member(*this);
  LineReader reader(stream);
  stream.write("ok\n");
  while (!is_dismissed_) {
    read_replies(member.link(), reader);
    if (reader.has_ended()) break;
    if (!stream.is_congested()) send_news(member.link(), stream);
    co_await wait_until(never, &stream.readable(), &has_news_,
                        stream.is_congested() ? &stream.drained() : nullptr);
  }
}

void Predecessors::send_news(Link& link, Stream& stream) {
  const Events sent = std::exchange(link.sent, events_);
  if (sent.snapshots != events_.snapshots)
    stream.write(fmt::format("rules {} {}\n", events_.snapshots, describe_rules(*snapshot_)));
  if (sent.narrowings != events_.narrowings) stream.write("narrowed\n");
  if (sent.reopenings != events_.reopenings) stream.write("reopen\n");
}

void Predecessors::read_replies(Link& link, LineReader& reader) {
  while (const auto line = reader.take()) {
    const auto [word, rest] = cut(*line, ' ');
    if (word == "record") audit_log_.remember(std::string(rest) + "\n");
    if (word == "count") add_reported_count(rest, metrics_);
    if (word != "applied") continue;
    link.applied = parse_unsigned(rest).value_or(0);
    has_progress_.notify();
  }
}

void Predecessors::publish(std::shared_ptr<const Snapshot> snapshot) {
  snapshot_ = std::move(snapshot);
  ++events_.snapshots;
  has_news_.notify();
}

Task<> Predecessors::await_applied(std::size_t expected) {
  const Deadline deadline = Clock::now() + apply_timeout;
  const std::uint64_t wanted = events_.snapshots;
  const auto is_behind = [&](const Link& link) { return link.applied < wanted; };
  while (!is_dismissed_ && (seen_ < expected || std::ranges::any_of(links_, is_behind))) {
    if (co_await wait_until(deadline, &has_progress_)) continue;
    log_warning(
        "an earlier server has not confirmed the rules, and applies them once it runs again");
    break;
  }
}

void Predecessors::narrow() {
  ++events_.narrowings;
  has_news_.notify();
}

void Predecessors::reopen_logs() {
  ++events_.reopenings;
  has_news_.notify();
}

void Predecessors::dismiss() {
  is_dismissed_ = true;
  has_news_.notify();
  has_progress_.notify();
}

}  // namespace postern::takeover
