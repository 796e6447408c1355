// Bodies that have a framing of their own: WebSocket's frames, and git's packet lines.
#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/masking/masked_body.hpp"
#include "test/fuzz/passage.hpp"

namespace postern::fuzz {
namespace {

struct Frame {
  enum Opcode : std::uint8_t { continuation, text, binary, close = 8, ping, pong };

  unsigned first_byte;
  bool is_masked;
  std::string payload;

  unsigned opcode() const { return first_byte & 0x7f; }  // With the reserved bits.
  bool is_final() const { return first_byte >= 0x80; }
  bool is_control() const { return (first_byte & close) != 0; }
  bool operator==(const Frame&) const = default;
};

// RFC 6455, section 5.2. Only those that are complete.
std::vector<Frame> frames_in(std::string_view bytes) {
  std::vector<Frame> frames;
  while (bytes.size() >= 2) {
    Frame frame{static_cast<unsigned>(take_number(bytes, 1)), (bytes[0] & 0x80) != 0};
    std::uint64_t length = take_number(bytes, 1) & 0x7f;
    const std::size_t width = length == 127 ? 8 : length == 126 ? 2 : 0;
    if (bytes.size() < width + (frame.is_masked ? 4 : 0)) break;
    if (width > 0) length = take_number(bytes, width);
    const std::string mask = big_endian(frame.is_masked ? take_number(bytes, 4) : 0, 4);
    if (bytes.size() < length) break;
    for (std::size_t at = 0; at < length; ++at)
      frame.payload += static_cast<char>(bytes[at] ^ mask[at % 4]);
    bytes.remove_prefix(length);
    frames.push_back(std::move(frame));
  }
  return frames;
}

// Each message as one frame, once it is complete, and the control frames.
std::vector<Frame> messages_in(const std::vector<Frame>& frames) {
  std::vector<Frame> messages;
  Frame begun{};
  for (const Frame& frame : frames) {
    if (frame.is_control()) {
      messages.push_back(frame);
      continue;
    }
    if (frame.opcode() != Frame::continuation) begun = {frame.first_byte | 0x80, frame.is_masked};
    begun.payload += frame.payload;
    if (frame.is_final()) messages.push_back(std::exchange(begun, {}));
  }
  return messages;
}

void check_framing(const std::vector<Frame>& frames) {
  bool is_in_message = false;
  for (const Frame& frame : frames) {
    require(frame.is_masked && frame.opcode() <= Frame::pong && frame.opcode() % 8 <= 2,
            "the origin gets only frames that it knows");
    if (frame.is_control()) {
      require(frame.is_final() && frame.payload.size() <= 125, "a control frame is small");
    } else {
      require(is_in_message == (frame.opcode() == Frame::continuation), "messages do not overlap");
      is_in_message = !frame.is_final();
    }
  }
}

// On /text everything passes but what is malformed. On /graphql some messages get an answer
// instead.
void check_towards_origin(std::string_view sent, std::string_view forwarded, bool may_skip) {
  const auto frames = frames_in(forwarded);
  check_framing(frames);
  auto received = messages_in(frames);
  if (!received.empty() && received.back().payload == big_endian(1001, 2)) received.pop_back();
  const auto messages = messages_in(frames_in(sent));
  auto place = messages.begin();
  for (const Frame& message : received) {
    if (may_skip) place = std::find(place, messages.end(), message);
    require(place != messages.end() && *place++ == message, "the origin gets what the client sent");
    if (message.opcode() != Frame::text) continue;
    require(is_utf8(message.payload) && message.payload.size() <= 200, "text has been checked");
    if (!may_skip) continue;
    const auto document = json::Document::parse(message.payload);
    require(document.has_value(), "a GraphQL message is JSON");
    const auto type = javascript.find(document->root(), "type").text();
    const auto query =
        javascript.find(javascript.find(document->root(), "payload"), "query").text();
    require((type != "subscribe" && type != "start") || !query.starts_with("mutation"),
            "no write gets through");
  }
}

void check_towards_client(std::string_view sent, std::string_view received) {
  const auto frames = frames_in(sent);
  auto next = frames.begin();
  bool is_in_message = false;
  for (const Frame& frame : frames_in(received)) {
    if (next != frames.end() && *next == frame) {
      if (!next++->is_control()) is_in_message = !frame.is_final();
    } else if (frame.opcode() == Frame::close) {
      require(frame.payload.size() <= 125 && is_utf8(frame.payload.substr(2)), "a close is valid");
    } else {
      require(
          !is_in_message && frame.opcode() == Frame::text && json::Document::parse(frame.payload),
          "postern's answers stand between the origin's messages");
    }
  }
}

// What the origin gets. Both directions take turns, as they do in the server.
std::vector<Frame> relay(std::string_view path, std::string_view from_client,
                         std::string_view from_origin, Split split) {
  static const auto snapshot = snapshot_of(R"(
  - path: /text
    protocol: websocket
    graphql_max_body_bytes: 200
    access: full
  - path: /graphql
    protocol: websocket
    graphql_max_body_bytes: 200
    rules: [allow: {method: GET, path: /graphql}, allow: {operation_type: query}])");
  Passage passage(snapshot, upgrade_to(path, std::string(from_client)), split);
  Response response = switching_protocols();
  Arrival origin(from_origin, split);
  struct Direction {
    Body& body;
    std::string bytes;
    bool has_ended = false;
  };
  Direction to_client{*passage.respond(response, origin)};
  Direction to_origin{passage.forwarded_body()};
  while (!to_client.has_ended || !to_origin.has_ended) {
    for (Direction* direction : {&to_origin, &to_client}) {
      if (direction->has_ended) continue;
      const auto piece = direction->body.take();
      require(piece.has_value(), "a WebSocket is closed, and never cut");
      direction->bytes += piece->bytes;
      direction->has_ended = piece->is_end();
    }
  }
  check_towards_origin(from_client, to_origin.bytes, path == "/graphql");
  check_towards_client(from_origin, to_client.bytes);
  return frames_in(to_origin.bytes);
}

void check_masking(std::string_view from_origin) {
  static const Masks masks{std::make_shared<const SecretPatterns>(std::vector{Secret("in two")})};
  Arrival arrival(from_origin, Split::anywhere);
  MaskedWebSocket masking(arrival, masks);
  const auto sent = frames_in(from_origin);
  const auto received = frames_in(drain(masking));
  require(received.size() <= sent.size(), "masking adds no frame");
  for (std::size_t index = 0; index < received.size(); ++index) {
    require(received[index].first_byte == sent[index].first_byte &&
                received[index].payload.size() == sent[index].payload.size(),
            "masking keeps each frame's kind and size");
  }
  for (const Frame& message : messages_in(received))
    require(!contains(message.payload, "in two"), "no message holds the secret");
}

// The client's bytes, then "<<", then the origin's.
const FuzzTarget websocket("websocket", [](std::string_view input) {
  const auto [from_client, from_origin] = cut_at(input, "<<");
  check_masking(from_origin);
  const std::string_view path = contains(from_client, "{") ? "/graphql" : "/text";
  require(relay(path, from_client, from_origin, Split::anywhere) ==
              relay(path, from_client, from_origin, Split::whole),
          "the split changes nothing");
});

// Nothing for a flush, or what is no packet.
std::optional<std::string_view> take_packet(std::string_view& bytes) {
  const auto digits = bytes.substr(0, 4);
  std::size_t length = 0;
  std::from_chars(digits.begin(), digits.end(), length, 16);
  if (length < 4 || length > bytes.size()) return std::nullopt;
  const auto payload = bytes.substr(4, length - 4);
  bytes.remove_prefix(length);
  return payload;
}

// git finds them by searching: from the first empty line to the last start of a signature that it
// knows.
std::vector<std::string> commands_in_certificate(std::string_view certificate) {
  std::vector<std::string> commands;
  auto lines = split(cut_at(certificate, "\n\n").second, '\n');
  lines.pop_back();
  std::size_t count = lines.size();
  for (const auto line : lines) {
    for (const auto kind : {"PGP SIGNATURE", "PGP MESSAGE", "SIGNED MESSAGE", "SSH SIGNATURE"}) {
      if (line.starts_with(fmt::format("-----BEGIN {}-----", kind))) count = commands.size();
    }
    commands.emplace_back(line);
  }
  commands.resize(count);
  return commands;
}

// As git receive-pack reads them.
std::vector<std::string> commands_in(std::string_view body) {
  std::vector<std::string> commands;
  while (auto packet = take_packet(body)) {
    if (packet->ends_with('\n')) packet->remove_suffix(1);
    const auto line = cut(*packet, '\0').first;
    if (line.starts_with("shallow ")) continue;
    if (line != "push-cert") {
      commands.emplace_back(line);
      continue;
    }
    std::string certificate;
    while ((packet = take_packet(body)) && cut(*packet, '\0').first != "push-cert-end\n")
      certificate += cut(*packet, '\0').first;
    std::ranges::copy(commands_in_certificate(certificate), std::back_inserter(commands));
  }
  return commands;
}

void check_push(std::string_view body) {
  for (const std::string& command : commands_in(body)) {
    const auto [new_id, ref] = cut(cut(command, ' ').second, ' ');
    // git gives up at a line that is no command, and changes nothing.
    if (command.find_first_not_of("0123456789abcdefABCDEF") < 40) return;
    require(ref.starts_with("refs/heads/agent/") && !contains(ref, ".."), "the ref is allowed");
    require(new_id.find_first_not_of('0') != std::string_view::npos, "no ref is deleted");
  }
}

// Lengths and ids would seldom survive a mutation. So after a first "|", each further one ends a
// packet, and "@" and "%" stand for an id and for the id of nothing.
std::string packets_of(std::string_view input) {
  if (!input.starts_with('|')) return std::string(input);
  const std::string text =
      replaced(replaced(input.substr(1), "@", std::string(40, 'a')), "%", std::string(40, '0'));
  std::string packets;
  for (const auto payload : split(text, '|'))
    packets += fmt::format("{:04x}{}", payload.empty() ? 0 : payload.size() + 4, payload);
  return packets;
}

const FuzzTarget git("git", [](std::string_view input) {
  static const auto snapshot = snapshot_of(R"(
  - access: full
    git: {push: {refs: ["refs/heads/agent/**"]}})");
  const bool is_gzip = input.starts_with("\x1f\x8b");
  const Sent sent =
      Sent::parse(fmt::format("POST /app.git/git-receive-pack\ncontent-type: "
                              "application/x-git-receive-pack-request{}\n\n{}",
                              is_gzip ? "\ncontent-encoding: gzip" : "", packets_of(input)));
  Passage passage(snapshot, sent, Split::anywhere);
  // A fault in the gzip after the commands is seen only if it arrives with them.
  const Passage whole(snapshot, sent);
  if (!is_gzip || whole.is_allowed())
    require_equal(passage.outcome(), whole.outcome(), "the split changes nothing");
  if (passage.is_allowed()) return is_gzip ? void() : check_push(drain(passage.forwarded_body()));

  const Reply reply = passage.refusal_reply();
  if (reply.head.status != 200) return;
  std::string_view report = reply.body;
  while (take_packet(report)) {
  }
  require(report == "0000" || reply.body.empty(), "git can read the refusal");
});

}  // namespace
}  // namespace postern::fuzz
