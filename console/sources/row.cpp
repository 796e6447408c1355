#include "console/sources/row.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/json/json.hpp"
#include "base/text.hpp"

namespace postern::console {
namespace {

constexpr std::size_t max_row_bytes = std::size_t{128} << 10;

Row::Outcome outcome_in(json::Value record) {
  using enum Row::Outcome;
  const std::string_view decision = record["decision"].text();
  if (decision.empty()) return record["event"].text() == "open" ? open : event;
  if (decision == "deny") return refused;
  if (decision == "audit") return audited;
  return record["reason"] ? failed : allowed;
}

}  // namespace

std::string_view name_of(Row::Outcome outcome) {
  static constexpr std::array names{"allowed", "refused", "audited", "failed", "open", "event"};
  return names.at(static_cast<std::size_t>(outcome));
}

std::optional<Row> Row::parse(std::string_view line, const Instance& source) {
  line = without_byte_order_mark(line);
  if (line.size() > max_row_bytes) return std::nullopt;
  const auto document = json::Document::parse(line);
  const json::Value record = document ? document->root() : json::Value();
  if (!record["time"].is_string() ||
      !(record["decision"].is_string() || record["event"].is_string()))
    return std::nullopt;
  Row row{.instance = source.id,
          .group = source.group,
          .id = std::string(record["id"].text()),
          .time = std::string(record["time"].text()),
          .outcome = outcome_in(record),
          .line = std::string(line)};
  std::string words;
  for (const auto [name, value] : record.members()) {
    if (name == "path") words.append(record["host"].text());
    if (name == "status" || name == "port") words.append(value.source()).push_back('\n');
    if (value.is_string() && name != "time" && name != "policy_version")
      words.append(value.text()).push_back('\n');
    for (const json::Value item : value.items()) words.append(item.text()).push_back('\n');
  }
  row.words = lowercase(words);
  return row;
}

RowFilter::RowFilter(std::string of_group, std::string of_outcome, std::string_view search)
    : group(std::move(of_group)), outcome(std::move(of_outcome)) {
  for (std::string_view word : split(search, ' ')) {
    const bool is_unwanted = word.size() > 1 && word.starts_with('-');
    word.remove_prefix(is_unwanted ? 1 : 0);
    // A pasted URL finds its host and path.
    if (const auto scheme = word.find("://"); scheme != word.npos) word.remove_prefix(scheme + 3);
    if (word.empty()) continue;
    (is_unwanted ? unwanted : wanted).push_back(lowercase(word));
    if (is_unwanted) continue;
    // Host and path are apart in a line, and JSON may escape other characters.
    for (const std::string_view part : split(word, '/')) {
      if (!part.empty() && is_alnum_or(part, "._-:@%")) in_line_.emplace_back(part);
    }
  }
  if (outcome == "refused") in_line_.emplace_back("\"deny\"");
  if (outcome == "audited") in_line_.emplace_back("\"audit\"");
  if (outcome == "failed") in_line_.emplace_back("\"reason\"");
  if (outcome == "event" || outcome == "open") in_line_.emplace_back("\"event\"");
}

bool RowFilter::fits(const Row& row) const {
  const auto is_there = [&](const std::string& word) { return contains(row.words, word); };

  return (group.empty() || row.group == group) &&
         (outcome.empty() || name_of(row.outcome) == outcome) &&
         std::ranges::all_of(wanted, is_there) && std::ranges::none_of(unwanted, is_there);
}

bool RowFilter::might_fit(std::string_view line) const {
  return std::ranges::all_of(in_line_, [start = line.begin()](const std::string& part) {
    return strcasestr(start, part.c_str()) != nullptr;
  });
}

}  // namespace postern::console
