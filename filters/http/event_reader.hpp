// Server-sent events, read as a browser reads them, from bytes that are split anywhere.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace postern {

// Its views last until the reader's next call, and no longer than the bytes that it was given.
struct Event {
  std::string_view raw;    // Every byte of the stream is in the `raw` of one event, in order.
  std::string_view lines;  // The same, without the byte order mark that may begin a stream.
  std::string_view type;   // Empty if it names none.
  std::string_view data;   // Its data lines, joined by "\n". Empty for a comment, say.
  // A part of an event that is past the limit, with only `raw`. The rest follows as it arrives.
  bool is_oversized = false;
};

class EventReader {
 public:
  explicit EventReader(std::size_t limit) : limit_(limit) {}

  // Takes from the front of `bytes` as far as the end of the next event. With no event, it has
  // taken them all.
  std::optional<Event> next(std::string_view& bytes);
  // For the end of the stream: what came after the last blank line. The standard drops it, but
  // some clients act on it.
  std::optional<Event> finish();

 private:
  std::size_t find_end(std::string_view bytes);
  std::string_view with_held(std::string_view last_part);
  Event read(std::string_view raw);

  std::size_t limit_;
  std::string held_;
  std::string given_;
  std::string data_;
  bool at_line_start_ = true;
  bool after_cr_ = false;
  bool is_first_ = true;
  bool is_oversized_ = false;
};

// The event with other data, which must hold no CR. Its other lines stay.
std::string with_data(const Event& event, std::string_view data);

bool is_event_stream(std::string_view content_type);

}  // namespace postern
