// The two directions of an open WebSocket, as transforms on the exchange's bodies.
#pragma once

#include <optional>
#include <string>

#include "filters/filter.hpp"
#include "filters/http/memory_reservation.hpp"

namespace postern::websocket {

// What the directions share.
struct Session {
  const Call& call;
  FrameReader origin_frames;
  std::string answers;  // Frames of postern's own that the client is still to get.
  std::optional<std::string> close_reason;  // The close frame's payload, once postern has ended it.

  void close(CloseCode code, const Refusal& why);
};

// Passes the origin's bytes on unread, and puts postern's frames in between.
class FromOrigin final : public Body {
 public:
  FromOrigin(Body& source, Session& session) : source_(source), session_(session) {}
  Result<Piece> take() override;

 private:
  bool has_own_frames() const;
  Piece own_frames();

  Body& source_;
  Session& session_;
  std::string_view input_;
  std::string output_;
  bool is_in_message_ = false;
  bool has_closed_ = false;
};

// Checks the client's frames, and has the chain decide on each message. Text is held until it is
// whole; binary messages are streamed.
class FromClient final : public Body {
 public:
  FromClient(Body& source, Session& session)
      : source_(source), session_(session), memory_(session.call.exchange.reserve_memory()) {}
  Result<Piece> take() override;

 private:
  void refuse_if(const std::optional<Close>& close);
  std::optional<Close> resume();
  std::optional<Close> read_part();
  std::optional<Close> take_in(const FrameReader::Part& part);
  std::optional<Close> reserve_memory();
  void pass_binary(const FrameReader::Part& part);
  std::optional<Close> start_frame(const FrameHead& head);
  std::optional<Close> end_frame(const FrameHead& head);
  void submit(Message message);

  Body& source_;
  Session& session_;
  std::unique_ptr<MemoryReservation> memory_;
  // For the longest message there can be. While it is `later`, nothing more is read.
  std::optional<MemoryReservation::Room> claim_;
  FrameReader frames_;
  // While a filter waits over a message, nothing more is read.
  std::optional<Message> waiting_;
  std::optional<FrameReader::Part> held_part_;  // The start of a binary one.
  std::optional<Opcode> message_;               // The kind of the one that has begun.
  std::string text_;
  std::string control_;
  std::string_view input_;
  std::string output_;
  Mask remask_{};  // Turns the next bytes of a binary frame from the client's mask to postern's.
  bool has_client_closed_ = false;
  bool may_send_close_ = true;
};

// For a client whose frames are not read: ends them when the session ends.
class UntilClosed final : public Body {
 public:
  UntilClosed(Body& source, const Session& session) : source_(source), session_(session) {}
  Result<Piece> take() override { return session_.close_reason ? Piece::end() : source_.take(); }

 private:
  Body& source_;
  const Session& session_;
};

}  // namespace postern::websocket
