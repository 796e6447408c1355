// Carries messages, and many streams with flow control, over one link. The other end may be
// hostile: what it can make this one hold is bounded, and a breach of the protocol ends the link.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>
#include <vector>

#include <poll.h>

#include "base/descriptor.hpp"

namespace postern::confine {

class Multiplexer {
 public:
  static constexpr std::size_t max_frame_bytes = std::size_t{32} << 10;
  static constexpr std::size_t window_bytes = std::size_t{128} << 10;
  static constexpr std::size_t max_streams = 2048;
  static constexpr std::size_t max_unsent_bytes = std::size_t{16} << 20;

  enum class Side : std::uint8_t { host, guest };
  enum class FrameType : std::uint32_t { message, open, data, credit, finish, reset };
  struct FrameHead {
    FrameType type;
    std::uint32_t stream;  // Even if the host has opened it.
    std::uint32_t size;  // Of the payload. For `credit`, which has none, the bytes that it grants.
  };
  // These run on the thread of run(), and may throw to end it.
  struct Handlers {
    std::function<void(std::string_view)> on_message;
    // Gives the stream's end on this side, or none to refuse it.
    std::function<Descriptor(std::string_view header)> on_open;
  };

  Multiplexer(Descriptor link, Side side, Handlers handlers);

  // Until the link closes. SIGPIPE must be ignored. Throws std::runtime_error.
  void run(const std::stop_token& stop);
  // Waits for one round of events, and handles them. False once the link has closed.
  bool run_once(int timeout_ms);

  // The rest is for any thread.
  void send(std::string_view message);
  // `local` is a socket, an end of a pipe, or a terminal's master.
  void open(std::string_view header, Descriptor local);
  // Opens a stream for each connection, with the header that its listener stands under. `make` is
  // asked only for the headers that are new.
  void listen(const std::set<std::string>& headers,
              const std::function<std::vector<Descriptor>(const std::string&)>& make);
  // Waits until all has been read from the streams, but for sockets no longer than this.
  void drain(std::chrono::milliseconds socket_timeout);
  // Ends each stream after the bytes that have come for it.
  void finish_streams();
  void close_streams();

 private:
  struct Stream {
    Descriptor local;
    bool is_socket = false;
    bool is_reading = true;
    bool is_writing = true;
    bool has_failed_to_write = false;
    bool peer_has_finished = false;
    bool peer_has_reset = false;
    std::size_t credit = window_bytes;
    std::string unwritten;
  };

  void queue(FrameType type, std::uint32_t stream, std::string_view payload = {});
  void queue(const FrameHead& head, std::string_view payload);
  bool attach(std::uint32_t id, Descriptor local);
  std::vector<pollfd> events_to_await() const;
  bool read_link();
  void handle(const FrameHead& head, std::string_view payload);
  void write_local(std::uint32_t id, Stream& stream);
  bool read_local(std::uint32_t id, Stream& stream);
  bool serve(std::uint32_t id, Stream& stream, bool is_ready);

  Descriptor link_;
  Descriptor wake_;
  Handlers handlers_;
  std::recursive_mutex mutex_;
  std::condition_variable_any served_;
  std::uint32_t next_id_;
  std::map<std::uint32_t, Stream> streams_;
  std::map<std::string, std::vector<Descriptor>> listeners_;
  std::string received_;
  std::string unsent_;
};

}  // namespace postern::confine
