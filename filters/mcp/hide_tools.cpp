#include "filters/mcp/hide_tools.hpp"

#include <algorithm>
#include <utility>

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
        memory_(exchange.reserve_memory()),
        limit_(limit),
        keeps_(std::move(keeps)) {}

  Result<Piece> take() override {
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
    if (auto edited = without_hidden_tools(text_, keeps_)) text_ = std::move(*edited);
    return text_.empty() ? Piece::end() : Piece::of(text_);
  }

  Body& source_;
  std::unique_ptr<MemoryReservation> memory_;
  std::size_t limit_;
  KeepsTool keeps_;
  std::string text_;
  State state_ = State::gathering;
};

class InEvents final : public Body {
 public:
  InEvents(Body& source, ExchangeControl& exchange, std::size_t limit, KeepsTool keeps)
      : source_(source),
        memory_(exchange.reserve_memory()),
        reader_(limit),
        keeps_(std::move(keeps)) {}

  Result<Piece> take() override {
    std::string().swap(output_);
    while (output_.empty() && !has_ended_) {
      auto piece = source_.take();
      if (!piece || piece->kind == Piece::Kind::none_yet) return piece;
      held_ += piece->bytes.size();
      while (const auto event = reader_.next(piece->bytes)) pass_on(*event);
      if (!memory_->resize(held_)) return no_room();
      has_ended_ = piece->is_end();
      if (const auto last = has_ended_ ? reader_.finish() : std::nullopt) pass_on(*last);
    }
    return output_.empty() ? Piece::end() : Piece::of(output_);
  }

 private:
  void pass_on(const Event& event) {
    held_ -= event.raw.size();
    if (const auto edited = without_hidden_tools(event.data, keeps_)) {
      output_ += with_data(event, *edited);
      // Clients discard an event that no blank line ends, so it must not be given one.
      if (has_ended_) output_.pop_back();
    } else {
      output_ += event.raw;
    }
  }

  Body& source_;
  std::unique_ptr<MemoryReservation> memory_;
  EventReader reader_;
  KeepsTool keeps_;
  std::string output_;
  std::size_t held_ = 0;  // By the reader, of an event that has not ended.
  bool has_ended_ = false;
};

}  // namespace

std::optional<Refusal> hide_tools(const Call& call, Response& response, BodyPipe& body) {
  if (response.status != 200 || !response.has_body) return std::nullopt;
  if (auto refusal = decode_response(response, body)) return refusal;
  response.content_length.reset();
  drop_digests(response.headers);

  const std::size_t limit =
      std::max(call.selection.endpoint->max_body_bytes, Endpoint::default_max_body_bytes);
  const auto keeps = [&call](std::string_view tool) {
    return could_be_called(call.selection, tool);
  };
  if (is_event_stream(response.headers.get("content-type").value_or(""))) {
    body.add<InEvents>(call.exchange, limit, keeps);
  } else {
    body.add<InJson>(call.exchange, limit, keeps);
  }
  return std::nullopt;
}

}  // namespace postern::mcp
