#include "filters/upgrade/session.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <functional>
#include <utility>

#include "base/text.hpp"
#include "filters/refusal_reply.hpp"
#include "filters/upgrade/messages.hpp"

namespace postern::websocket {
namespace {

// A client that leaves its answers unread is not read either.
constexpr std::size_t max_waiting_answer_bytes = std::size_t{64} << 10;

// An idle connection should not keep the memory of its largest message.
void release(std::string& buffer) { std::string().swap(buffer); }

// RFC 6455, sections 5.3 and 10.3. With its own mask the workload would choose the bytes on the
// wire, and could write HTTP for whatever on the way has not understood the upgrade.
Mask fresh_mask() { return std::bit_cast<Mask>(arc4random()); }

// RFC 6455, section 7.4. Some codes only report, and are never sent.
bool may_be_sent(unsigned code) {
  const bool is_reserved = (code >= 1004 && code <= 1006) || code == 1015;
  return code >= 1000 && code < 5000 && !is_reserved;
}

std::optional<Close> check_close(std::string_view payload) {
  if (payload.empty()) return std::nullopt;
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(payload[at]); };
  if (!may_be_sent(byte(0) * 256U + byte(1)))
    return Close{malformed("a close frame's code is not valid"), CloseCode::protocol_error};
  if (is_utf8(payload.substr(2))) return std::nullopt;
  return Close{malformed("a close frame's reason is not UTF-8"), CloseCode::invalid_text};
}

// RFC 6455, sections 5.1 to 5.5. Empty if there is none.
std::string_view fault_in(const FrameHead& head, bool is_in_message) {
  if (!head.mask) return "a client's frame has no mask";
  if (head.has_reserved_bits) return "a frame uses an extension, and none was agreed";
  if (!head.has_shortest_length || head.length >> 63 != 0) return "a frame's length is not valid";
  switch (head.opcode) {
    case Opcode::continuation: return is_in_message ? "" : "a frame continues no message";
    case Opcode::text:
    case Opcode::binary: return is_in_message ? "a message begins inside another" : "";
    case Opcode::close:
      if (head.length == 1) return "a close frame has half a code";
      [[fallthrough]];
    case Opcode::ping:
    case Opcode::pong:
      if (!head.is_final) return "a control frame is fragmented";
      return head.length > max_control_bytes ? "a control frame is over 125 bytes" : "";
  }
  return "a frame's opcode is unknown";
}

}  // namespace

void Session::close(CloseCode code, const Refusal& why) {
  // A close frame has little room, so the message is cut to leave some for a question's id.
  const std::string advice = why.approval.empty() ? "" : " (postern allow " + why.approval + ")";
  std::string payload = close_payload(code, "postern: " + printable(why.message));
  while (payload.size() + advice.size() > max_control_bytes || !is_utf8(payload.substr(2)))
    payload.pop_back();
  if (!close_reason) close_reason = payload + advice;
  call.exchange.wake();
}

bool FromOrigin::has_own_frames() const {
  return session_.origin_frames.is_between_frames() &&
         (session_.close_reason || (!session_.answers.empty() && !is_in_message_));
}

Piece FromOrigin::own_frames() {
  if (!session_.answers.empty() && !is_in_message_) {
    output_ = std::exchange(session_.answers, {});
    session_.call.exchange.wake();
    if (!has_closed_) return Piece::of(output_);
  }
  if (!session_.close_reason) return Piece::none_yet();
  if (std::exchange(has_closed_, true)) return Piece::end();
  append_frame(output_, Opcode::close, *session_.close_reason);
  return Piece::of(output_);
}

Result<Piece> FromOrigin::take() {
  release(output_);
  if (has_own_frames()) {
    if (const Piece own = own_frames(); own.kind != Piece::Kind::none_yet) return own;
  }
  if (input_.empty()) {
    auto piece = source_.take();
    if (!piece || !piece->has_bytes() || piece->bytes.empty()) return piece;
    input_ = piece->bytes;
  }
  const std::string_view start = input_;
  FrameReader& frames = session_.origin_frames;
  do {
    if (!frames.next(input_)) break;
    if (!frames.head().is_control()) is_in_message_ = !frames.head().is_final;
    has_closed_ |= frames.head().opcode == Opcode::close;
  } while (!input_.empty() && !has_own_frames());
  return Piece::of(start.substr(0, start.size() - input_.size()));
}

Result<Piece> FromClient::take() {
  release(output_);
  if (waiting_ && !session_.close_reason) refuse_if(resume());
  if (claim_ == MemoryReservation::Room::later) refuse_if(reserve_memory());
  const auto may_read = [&] {
    return !session_.close_reason && !waiting_ && claim_ != MemoryReservation::Room::later &&
           session_.answers.size() < max_waiting_answer_bytes;
  };
  while (may_read() && (output_.empty() || !input_.empty())) {
    if (input_.empty()) {
      auto piece = source_.take();
      if (!piece || !piece->has_bytes()) return piece;
      input_ = piece->bytes;
    } else {
      refuse_if(read_part());
    }
  }
  if (session_.close_reason && std::exchange(may_send_close_, false))
    append_frame(output_, Opcode::close, close_payload(CloseCode::going_away, ""), fresh_mask());
  if (!output_.empty()) return Piece::of(output_);
  return session_.close_reason ? Piece::end() : Piece::none_yet();
}

void FromClient::refuse_if(const std::optional<Close>& close) {
  if (!close) return;
  const Call& call = session_.call;
  Message unread{.info = info_for_message(call, message_ != Opcode::binary)};
  call.messages.refuse(unread, close->why);
  call.exchange.report(unread.info);
  session_.close(close->code, close->why);
}

std::optional<Close> FromClient::resume() {
  submit(*std::exchange(waiting_, std::nullopt));
  if (waiting_ || session_.close_reason || !held_part_) return std::nullopt;
  return take_in(*std::exchange(held_part_, std::nullopt));
}

std::optional<Close> FromClient::read_part() {
  const auto part = frames_.next(input_);
  if (!part) return std::nullopt;
  const FrameHead& head = frames_.head();
  if (part->starts_frame) {
    if (auto close = start_frame(head)) return close;
    if (waiting_) held_part_ = part;
    if (waiting_ || session_.close_reason) return std::nullopt;
  }
  return take_in(*part);
}

std::optional<Close> FromClient::take_in(const FrameReader::Part& part) {
  const FrameHead& head = frames_.head();
  if (head.is_control()) {
    control_ += part.payload;
  } else if (message_ == Opcode::binary) {
    pass_binary(part);
  } else {
    text_ += part.payload;
    const bool is_whole = part.ends_frame && head.is_final;
    if (auto close = is_whole ? std::nullopt : reserve_memory()) return close;
  }
  return part.ends_frame ? end_frame(head) : std::nullopt;
}

// As for a request's body: a long message waits for all that it may need, and holds nothing
// meanwhile, so that half-read ones cannot deadlock.
std::optional<Close> FromClient::reserve_memory() {
  using enum MemoryReservation::Room;
  if (!claim_) {
    if (text_.size() <= max_cheap_bytes && memory_->resize(text_.size())) return std::nullopt;
    memory_->resize(0);
  }
  if (!claim_ || claim_ == later) claim_ = memory_->request(max_message_bytes(session_.call));
  if (claim_ != never || memory_->resize(text_.size())) return std::nullopt;
  return Close{{Reason::overloaded,
                "too many messages are being inspected at once (limits.max_buffered_bytes)"},
               CloseCode::try_again_later};
}

void FromClient::pass_binary(const FrameReader::Part& part) {
  if (part.starts_frame) {
    const Mask mask = fresh_mask();
    const std::string_view head = frames_.head_bytes();
    output_.append(head.substr(0, head.size() - mask.size())).append(mask.data(), mask.size());
    std::ranges::transform(mask, *frames_.head().mask, remask_.begin(), std::bit_xor<char>());
  }
  output_ += part.payload;
  apply_mask(std::span(output_).last(part.payload.size()), remask_);
  std::ranges::rotate(remask_, remask_.begin() + part.payload.size() % remask_.size());
  may_send_close_ = part.ends_frame;
}

std::optional<Close> FromClient::start_frame(const FrameHead& head) {
  if (const auto fault = fault_in(head, message_.has_value()); !fault.empty())
    return Close{malformed(std::string(fault)), CloseCode::protocol_error};
  if (head.is_control()) return std::nullopt;
  // RFC 6455, section 5.5.1.
  if (has_client_closed_)
    return Close{malformed("a message follows the close frame"), CloseCode::protocol_error};
  if (!message_) message_ = head.opcode;
  if (head.opcode == Opcode::binary) submit({.is_text = false});
  if (message_ == Opcode::binary) return std::nullopt;
  return check_message_size(session_.call, text_.size() + head.length);
}

std::optional<Close> FromClient::end_frame(const FrameHead& head) {
  if (head.is_control()) {
    std::string payload = std::exchange(control_, {});
    apply_mask(payload, *head.mask);
    if (head.opcode == Opcode::close) {
      if (auto close = check_close(payload)) return close;
      has_client_closed_ = true;
      may_send_close_ = false;
    }
    append_frame(output_, head.opcode, payload, fresh_mask());
    return std::nullopt;
  }
  if (message_ == Opcode::text) {
    apply_mask(std::span(text_).last(head.length), *head.mask);
    if (head.is_final) submit({.text = std::exchange(text_, {})});
  }
  if (head.is_final) message_.reset();
  return std::nullopt;
}

void FromClient::submit(Message message) {
  const Call& call = session_.call;
  const MessageOutcome step = call.messages.submit(message);
  if (std::holds_alternative<Undecided>(step)) {
    waiting_ = std::move(message);
    return;
  }
  memory_->resize(0);
  claim_.reset();
  if (message.info.refusal()) call.exchange.report(message.info);

  if (const auto* close = std::get_if<Close>(&step)) {
    session_.close(close->code, close->why);
  } else if (const auto* answer = std::get_if<TextReply>(&step)) {
    if (!message.is_text) return session_.close(CloseCode::policy_violation, answer->why);
    append_frame(session_.answers, Opcode::text, answer->text);
    call.exchange.wake();
  } else if (message.is_text) {
    append_frame(output_, Opcode::text, message.text, fresh_mask());
  }
}

}  // namespace postern::websocket
