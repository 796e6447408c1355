#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "advisor/authority/format.hpp"
#include "config/diagnostics.hpp"

namespace postern::authority {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t screen_columns = 80;
constexpr std::size_t screen_rows = 23;  // The prompt takes the last.
constexpr std::size_t max_rules_shown = 6;

// Each once, in the order in which they came.
class List {
 public:
  void add(const std::string& item) {
    if (seen_.insert(item).second) items_.push_back(item);
  }
  bool empty() const { return items_.empty(); }

  std::string text(std::size_t most) const {
    if (items_.size() <= most) return join(items_, ", ");
    const auto shown = std::span(items_).first(most);
    return fmt::format("{} and {} more", join({shown.begin(), shown.end()}, ", "),
                       items_.size() - most);
  }

 private:
  std::set<std::string> seen_;
  Words items_;
};

std::string place_of(const Way& way) {
  std::string text = contains(way.host, ":") ? "[" + way.host + "]" : way.host;
  if (way.ports != std::vector{default_port(true)}) {
    char before = ':';
    for (const std::uint16_t port : way.ports)
      text += std::exchange(before, ',') + std::to_string(port);
  }
  return way.is_decided ? text : text + " ?";
}

// The last part of the path that says something.
std::string short_name(std::string_view path) {
  const auto parts = split(path, '/');
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const bool is_version = !part->empty() && is_digit(part->front());
    if (!is_version && part->find_first_not_of('*') != std::string_view::npos &&
        !list_has("bin,versions,packages", *part))
      return std::string(*part);
  }
  return std::string(path);
}

class Writer {
 public:
  // `most` is how many items of a list are shown.
  Writer(const Report& report, std::size_t most) : report_(report), most_(most) {}

  std::string take() {
    for (const std::string& note : report_.notes) line(0, note);
    return std::move(text_);
  }

  // What comes from files cannot start a line, or move the cursor.
  void line(std::size_t indent, std::string_view words) {
    const std::string safe = printable(words);
    std::string row(indent, ' ');
    bool is_first = true;
    for (const std::string_view word : split(safe, ' ')) {
      if (!is_first && row.size() + 1 + word.size() > screen_columns) {
        text_ += row + '\n';
        row.assign(indent + 3, ' ');
      }
      row.append(std::exchange(is_first, false) ? "" : " ").append(word);
    }
    text_ += row + '\n';
  }

  void readable() {
    List local;
    List plain;
    List with_credentials;
    std::map<TaintSet, List> tainting;
    std::set<std::string_view> named;
    for (const Readable& one : report_.readable) {
      if (one.type != Readable::Type::host) local.add(one.name);
      if (!one.taints.empty()) tainting[one.taints].add(one.name);
      if (!one.credentials.empty()) with_credentials.add(one.name);
      if (!one.taints.empty() || !one.credentials.empty()) named.insert(one.name);
    }
    for (const Readable& one : report_.readable) {
      if (one.type == Readable::Type::host && !named.contains(one.name)) plain.add(one.name);
    }
    line(0, "It can read files: " + (local.empty() ? "none" : local.text(most_)));
    if (!report_.starts_with.empty())
      line(2, "tainted from the start: " + join(report_.starts_with, ", "));
    for (const auto& [taints, hosts] : tainting)
      line(2, fmt::format("tainting it {}: {}", join(taints, ", "), hosts.text(most_)));
    if (!with_credentials.empty()) line(2, "with a credential: " + with_credentials.text(most_));
    if (!plain.empty()) line(2, "without a credential: " + plain.text(most_));
  }

  void each_way() {
    const Way* last = nullptr;
    for (const Way& way : report_.ways) {
      if (last == nullptr || last->kind != way.kind) line(0, title_of(way.kind));
      last = &way;
      const std::string where = way.source.file ? ", " + location_of(way.source) : "";
      line(2, fmt::format("{}: {} ({}{})", place_of(way), describe(way.cause), way.entry, where));
      List rules;
      for (const std::string& rule : way.rules) rules.add(rule);
      line(4, fmt::format("allows {}{}{}", rules.text(max_rules_shown),
                          way.credentials.empty() ? "" : ", with ", join(way.credentials, ", ")));
      line(4, "for " + callers_of(way));
      if (!report_.taints.empty() || !way.taints.empty()) line(4, fate_of(way.taints));
      if (way.witness) {
        const Probe& probe = way.witness->probe;
        line(4, fmt::format("such as {} {}{}{:.160}", probe.method, probe.url,
                            probe.body.empty() ? "" : " with ", probe.body));
      }
      line(4, "fix: " + way.fix);
    }
  }

  void like_ways() {
    const auto& ways = report_.ways;
    for (auto first = ways.begin(); first != ways.end();) {
      if (first == ways.begin() || std::prev(first)->kind != first->kind)
        line(0, title_of(first->kind));
      const auto end = std::find_if(first, ways.end(), [&](const Way& way) {
        return way.kind != first->kind || way.cause != first->cause;
      });
      std::map<TaintSet, List, std::greater<>> hosts;
      for (const Way& way : std::span(first, end)) hosts[way.taints].add(place_of(way));
      for (const auto& [taints, list] : hosts) {
        const std::string fate = report_.taints.empty() ? "" : " (" + fate_of(taints) + ")";
        line(2, fmt::format("{}{}: {}", describe(first->cause), fate, list.text(most_)));
      }
      line(4, "fix: " + first->fix);
      first = end;
    }
    callers();
    line(0, fmt::format("{}--long shows each way, with a request that takes it.",
                        report_.taints.empty() ? "No taint closes any. " : ""));
  }

 private:
  static std::string fate_of(const TaintSet& taints) {
    return taints.empty() ? "closed by any taint" : "survives " + join(taints, ", ");
  }

  static std::string callers_of(const Way& way) {
    if (way.binaries == Words{"/**"}) return "any program";
    std::string text = join(way.binaries, ", ") + ", and any program started from there";
    if (!way.interpreters.empty()) text += "; any script of " + join(way.interpreters, ", ");
    return text;
  }

  void callers() {
    List programs;
    List interpreters;
    List open_to_all;
    for (const Way& way : report_.ways) {
      if (way.binaries == Words{"/**"}) {
        open_to_all.add(place_of(way));
        continue;
      }
      for (const std::string& path : way.binaries) {
        const bool runs_scripts = std::ranges::count(way.interpreters, path) > 0;
        (runs_scripts ? interpreters : programs).add(short_name(path));
      }
    }
    Words parts;
    if (!programs.empty()) parts.push_back(programs.text(most_) + " and all they start");
    if (!interpreters.empty()) parts.push_back("any script of " + interpreters.text(most_));
    if (!open_to_all.empty()) parts.push_back("any program for " + open_to_all.text(most_));
    line(0, "Who: " + join(parts, "; "));
  }

  const Report& report_;
  std::size_t most_;
  std::string text_;
};

std::string write(const Report& report, Layout layout, std::size_t most) {
  Writer writer(report, most);
  if (layout != Layout::changes) writer.readable();
  if (report.ways.empty()) {
    writer.line(0, layout == Layout::changes ? "No new way out." : "There is no way out.");
  } else if (layout == Layout::screen) {
    writer.like_ways();
  } else {
    if (const std::size_t count = report.ways.size(); layout == Layout::changes)
      writer.line(0, fmt::format("{} new way{} out.", count, count == 1 ? "" : "s"));
    writer.each_way();
  }
  return writer.take();
}

}  // namespace

std::string_view title_of(Kind kind) {
  static constexpr std::array titles{"That can leave to anyone", "To one party, as a write",
                                     "To one party, in the path and headers of a read"};
  return titles.at(static_cast<std::size_t>(kind));
}

std::string_view describe(Cause cause) {
  switch (cause) {
    case Cause::learning: return "learning, so nothing is enforced";
    case Cause::wildcard_host: return "wildcard host";
    case Cause::uninspected: return "not inspected";
    case Cause::shared_host: return "serves strangers' accounts";
    case Cause::unknown_host: return "may serve strangers";
    case Cause::redirects: return "redirects are followed";
    case Cause::provider_tools: return "the provider runs tools";
    case Cause::host_port: return "a port of the host, not inspected";
    case Cause::published_port: return "a published port, not inspected";
    case Cause::audit_mode: return "rules are only audited";
    case Cause::model_route: return "model calls";
    case Cause::write_rule: return "writes";
    case Cause::read_rule: return "reads";
  }
  __builtin_unreachable();
}

std::string to_text(const Report& report, Layout layout) {
  if (layout != Layout::screen) return write(report, layout, SIZE_MAX);
  const auto fits = [](const std::string& text) {
    return static_cast<std::size_t>(std::ranges::count(text, '\n')) <= screen_rows;
  };
  if (report.ways.size() < screen_rows) {
    if (std::string text = write(report, Layout::each_way, SIZE_MAX); fits(text)) return text;
  }
  constexpr auto list_lengths = std::to_array<std::size_t>({12, 6, 4, 3, 2, 1});
  for (const std::size_t most : list_lengths) {
    if (std::string text = write(report, layout, most); fits(text)) return text;
  }
  return write(report, layout, list_lengths.front());
}

}  // namespace postern::authority
