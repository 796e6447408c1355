#include "proxy/takeover/counters.hpp"

#include <charconv>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "base/log.hpp"
#include "base/text.hpp"

namespace postern::takeover {
namespace {

double sample_value(std::string_view text) {
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

// From `a="b",c="d"}`, in which a backslash escapes a quote, a backslash or an `n`.
Labels read_labels(std::string_view text) {
  Labels labels;
  for (std::size_t at = 0; (at = text.find("=\"")) != std::string_view::npos;) {
    std::string& value = labels[std::string(text.substr(0, at))];
    for (at += 2; at < text.size() && text[at] != '"'; ++at) {
      const bool is_escaped = text[at] == '\\' && at + 1 < text.size();
      if (is_escaped) ++at;
      value += is_escaped && text[at] == 'n' ? '\n' : text[at];
    }
    text = at + 2 < text.size() ? text.substr(at + 2) : std::string_view();
  }
  return labels;
}

}  // namespace

CounterReport::CounterReport(const Metrics& metrics, std::string_view scraped) : metrics_(metrics) {
  advance_to(scraped);
}

std::string CounterReport::take_lines() { return advance_to(metrics_.render()); }

std::string CounterReport::advance_to(std::string_view exposition) {
  std::string lines;
  std::string_view help;
  bool is_counter = false;
  for (const std::string_view line : split(exposition, '\n')) {
    if (line.starts_with("# HELP ")) help = cut(line.substr(7), ' ').second;
    if (line.starts_with("# TYPE ")) is_counter = line.ends_with(" counter");
    if (!is_counter || line.empty() || line.starts_with('#')) continue;
    const std::string_view series = line.substr(0, line.rfind(' '));
    const double value = sample_value(line.substr(line.rfind(' ') + 1));
    const double growth = value - std::exchange(reported_[std::string(series)], value);
    if (growth > 0) lines += fmt::format("count {}\t{}\t{}\n", growth, help, series);
  }
  return lines;
}

void add_reported_count(std::string_view line, Metrics& metrics) {
  const auto [growth, rest] = cut(line, '\t');
  const auto [help, series] = cut(rest, '\t');
  const auto [name, labels] = cut(series, '{');
  try {
    metrics.counter({name, help}, read_labels(labels)).add(sample_value(growth));
  } catch (const std::invalid_argument& error) {
    log_warning(fmt::format("an earlier server's {} is not counted: {}", name, error.what()));
  }
}

}  // namespace postern::takeover
