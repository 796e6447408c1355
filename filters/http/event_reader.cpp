#include "filters/http/event_reader.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

// The two halves of a CRLF leave an empty line between them, which says nothing within one event.
std::string_view take_line(std::string_view& text) {
  const auto* end =
      std::find_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace

// The place after the next blank line.
std::size_t EventReader::find_end(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const char c = bytes[at];
    if (std::exchange(after_cr_, c == '\r') && c == '\n') {
      // The late half of an event's last CRLF must not wait for the next event.
      if (at == 0 && held_.empty() && !is_oversized_) return 1;
    } else if (c != '\n' && c != '\r') {
      at_line_start_ = false;
    } else if (std::exchange(at_line_start_, true)) {
      if (!bytes.substr(at).starts_with("\r\n")) return at + 1;
      after_cr_ = false;
      return at + 2;
    }
  }
  return nowhere;
}

std::string_view EventReader::with_held(std::string_view last_part) {
  if (held_.empty()) return last_part;
  given_ = std::exchange(held_, {});
  return given_ += last_part;
}

std::optional<Event> EventReader::next(std::string_view& bytes) {
  // An idle stream keeps nothing of a large event.
  std::string().swap(given_);
  std::string().swap(data_);
  if (bytes.empty()) return std::nullopt;
  const std::size_t end = find_end(bytes);
  const std::string_view part = bytes.substr(0, end);
  bytes.remove_prefix(part.size());
  if (is_oversized_ || held_.size() + part.size() > limit_) {
    is_oversized_ = end == nowhere;
    is_first_ = false;
    return Event{.raw = with_held(part), .is_oversized = true};
  }
  if (end != nowhere) return read(with_held(part));
  held_ += part;
  return std::nullopt;
}

std::optional<Event> EventReader::finish() {
  if (held_.empty()) return std::nullopt;
  return read(with_held({}));
}

Event EventReader::read(std::string_view raw) {
  Event event{.raw = raw,
              .lines = std::exchange(is_first_, false) ? without_byte_order_mark(raw) : raw};
  std::size_t data_lines = 0;
  for (auto rest = event.lines; !rest.empty();) {
    auto [name, value] = cut(take_line(rest), ':');
    if (value.starts_with(' ')) value.remove_prefix(1);
    if (name == "event") event.type = value;
    if (name != "data") continue;
    if (++data_lines == 2) data_ = event.data;
    event.data = data_lines == 1 ? value : std::string_view(data_.append("\n").append(value));
  }
  return event;
}

std::string with_data(const Event& event, std::string_view data) {
  std::string out;
  for (auto rest = event.lines; !rest.empty();) {
    const std::string_view line = take_line(rest);
    // A line behind a further mark names no field, but would if it came to begin the stream.
    if (line.empty() || line != without_byte_order_mark(line)) continue;
    if (cut(line, ':').first != "data") out.append(line).append("\n");
  }
  for (const std::string_view line : split(data, '\n'))
    out.append("data: ").append(line).append("\n");
  return out + "\n";
}

bool is_event_stream(std::string_view content_type) {
  return iequals(without_parameters(content_type), "text/event-stream");
}

}  // namespace postern
