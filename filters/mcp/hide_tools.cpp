#include "filters/mcp/hide_tools.hpp"

#include <algorithm>
#include <utility>

#include "filters/computation.hpp"
#include "filters/connection_admission.hpp"
#include "filters/http/decoder.hpp"
#include "filters/http/event_reader.hpp"
#include "filters/http/memory_reservation.hpp"
#include "filters/mcp/rules.hpp"
#include "filters/mcp/tool_list.hpp"
#include "filters/response_coding.hpp"

// A message past the limit goes through as it is: each call is judged, whatever was listed.
namespace postern::mcp {
namespace {

Refusal no_room() {
  return {Reason::overloaded, "no room to hold a list of tools (limits.max_buffered_bytes)"};
}

class InJson final : public Body {
 public:
  InJson(Body& source, ExchangeControl& exchange, std::size_t limit, KeepsTool keeps)
      : source_(source),
        exchange_(exchange),
        memory_(exchange.reserve_memory()),
        limit_(limit),
        keeps_(std::move(keeps)) {}

  Result<Piece> take() override {
    if (editing_) return edited();
    if (state_ != State::gathering) {
      std::string().swap(text_);
      memory_->resize(0);
      return state_ == State::ended ? Piece::end() : source_.take();
    }
    while (text_.size() <= limit_) {
      auto piece = source_.take();
      if (piece && piece->is_end()) return finish();
      if (!piece || !piece->has_bytes()) return piece;
      text_ += piece->bytes;
      if (!memory_->resize(text_.size())) return no_room();
    }
    state_ = State::passing;
    return Piece::of(text_);
  }

 private:
  enum class State : std::uint8_t { gathering, passing, ended };

  Piece finish() {
    state_ = State::ended;
    const std::size_t size = text_.size();
    auto edit = [text = std::exchange(text_, {}), keeps = keeps_] {
      return without_hidden_tools(text, keeps).value_or(text);
    };
    if (size > max_cheap_bytes) {
      editing_.emplace(exchange_, size, std::move(edit));
      return edited();
    }
    text_ = edit();
    return text_.empty() ? Piece::end() : Piece::of(text_);
  }

  Piece edited() {
    if (!editing_->is_done()) return Piece::none_yet();
    text_ = editing_->take();
    editing_.reset();
    return Piece::of(text_);
  }

  Body& source_;
  ExchangeControl& exchange_;
  std::unique_ptr<MemoryReservation> memory_;
  std::size_t limit_;
  KeepsTool keeps_;
  std::optional<Computation<std::string>> editing_;  // Of a long message.
  std::string text_;
  State state_ = State::gathering;
};

std::string edited_event(const Event& event, const KeepsTool& keeps, bool is_unended) {
  const auto edited = without_hidden_tools(event.data, keeps);
  if (!edited) return std::string(event.raw);
  std::string text = with_data(event, *edited);
  // Clients discard an event that no blank line ends, so it must not be given one.
  if (is_unended) text.pop_back();
  return text;
}

class InEvents final : public Body {
 public:
  InEvents(Body& source, ExchangeControl& exchange, std::size_t limit, KeepsTool keeps)
      : source_(source),
        exchange_(exchange),
        memory_(exchange.reserve_memory()),
        reader_(limit),
        keeps_(std::move(keeps)) {}

  Result<Piece> take() override {
    std::string().swap(output_);
    while (output_.empty()) {
      if (editing_) {
        if (!editing_->is_done()) return Piece::none_yet();
        output_ = editing_->take();
        editing_.reset();
      } else if (has_ended_) {
        return Piece::end();
      } else if (!rest_.empty()) {
        read(std::exchange(rest_, {}));
      } else {
        auto piece = source_.take();
        if (!piece || piece->kind == Piece::Kind::none_yet) return piece;
        held_ += piece->bytes.size();
        read(piece->bytes);
        has_ended_ = piece->is_end();
        if (const auto last = has_ended_ ? reader_.finish() : std::nullopt) pass_on(*last);
        if (!memory_->resize(held_ + (editing_ ? edited_bytes_ : 0))) return no_room();
      }
    }
    return Piece::of(output_);
  }

 private:
  void read(std::string_view bytes) {
    while (const auto event = editing_ ? std::nullopt : reader_.next(bytes)) pass_on(*event);
    rest_ = bytes;
  }

  void pass_on(const Event& event) {
    held_ -= event.raw.size();
    if (event.data.size() <= max_cheap_bytes) {
      output_ += edited_event(event, keeps_, has_ended_);
      return;
    }
    edited_bytes_ = event.raw.size();
    editing_.emplace(
        exchange_, edited_bytes_,
        [raw = std::string(event.raw), lines = event.lines.size(), type = std::string(event.type),
         data = std::string(event.data), keeps = keeps_, is_unended = has_ended_] {
          const auto own_lines = std::string_view(raw).substr(raw.size() - lines);
          return edited_event({raw, own_lines, type, data}, keeps, is_unended);
        });
  }

  Body& source_;
  ExchangeControl& exchange_;
  std::unique_ptr<MemoryReservation> memory_;
  EventReader reader_;
  KeepsTool keeps_;
  std::optional<Computation<std::string>> editing_;  // Of a long message.
  std::string output_;
  std::string rest_;  // Of a piece, behind the event that is being edited.
  std::size_t edited_bytes_ = 0;
  std::size_t held_ = 0;  // By the reader, of an event that has not ended.
  bool has_ended_ = false;
};

}  // namespace

std::optional<Refusal> hide_tools(const Call& call, Response& response, BodyPipe& body) {
  if (response.status != 200 || !response.has_body) return std::nullopt;
  if (auto refusal = decode_response(response, body, call.exchange)) return refusal;
  response.content_length.reset();
  drop_digests(response.headers);

  const std::size_t limit =
      std::max(call.selection.endpoint->max_body_bytes, Endpoint::default_max_body_bytes);
  // Another thread may use it, and the snapshot keeps the endpoints alive.
  const auto keeps = [selection = call.selection, snapshot = call.connection.snapshot](
                         std::string_view tool) { return could_be_called(selection, tool); };
  if (is_event_stream(response.headers.get("content-type").value_or(""))) {
    body.add<InEvents>(call.exchange, limit, keeps);
  } else {
    body.add<InJson>(call.exchange, limit, keeps);
  }
  return std::nullopt;
}

}  // namespace postern::mcp
