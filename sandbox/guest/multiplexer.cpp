#include "sandbox/guest/multiplexer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "sandbox/native/system.hpp"

namespace postern::confine {
namespace {

// Above this, no stream is read until the link has taken more.
constexpr std::size_t congested_bytes = std::size_t{256} << 10;

// Gives its access mode.
int make_non_blocking(const Descriptor& file) {
  const int flags = fcntl(file.get(), F_GETFL);
  fcntl(file.get(), F_SETFL, flags | O_NONBLOCK);
  return flags & O_ACCMODE;
}

void reset_on_close(const Descriptor& socket) {
  const linger none{1, 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

}  // namespace

Multiplexer::Multiplexer(Descriptor link, Side side, Handlers handlers)
    : link_(std::move(link)),
      wake_(must_open(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")),
      handlers_(std::move(handlers)),
      next_id_(side == Side::host ? 2 : 1) {
  make_non_blocking(link_);
}

void Multiplexer::queue(const FrameHead& head, std::string_view payload) {
  if (unsent_.empty()) eventfd_write(wake_.get(), 1);
  unsent_.append(reinterpret_cast<const char*>(&head), sizeof head).append(payload);
}

void Multiplexer::queue(FrameType type, std::uint32_t stream, std::string_view payload) {
  queue({type, stream, static_cast<std::uint32_t>(payload.size())}, payload);
}

void Multiplexer::send(std::string_view message) {
  const std::lock_guard lock(mutex_);
  queue(FrameType::message, 0, message);
}

bool Multiplexer::attach(std::uint32_t id, Descriptor local) {
  if (!local) return false;
  const int mode = make_non_blocking(local);
  const int on = 1;
  const bool is_socket =
      setsockopt(local.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 || errno != ENOTSOCK;
  streams_[id] = {std::move(local), is_socket, mode != O_WRONLY, mode != O_RDONLY};
  return true;
}

void Multiplexer::open(std::string_view header, Descriptor local) {
  const std::lock_guard lock(mutex_);
  if (streams_.size() >= max_streams) return reset_on_close(local);
  while (streams_.contains(next_id_)) next_id_ += 2;
  if (attach(next_id_, std::move(local))) queue(FrameType::open, next_id_, header);
  next_id_ += 2;
}

void Multiplexer::listen(const std::set<std::string>& headers,
                         const std::function<std::vector<Descriptor>(const std::string&)>& make) {
  const std::lock_guard lock(mutex_);
  std::erase_if(listeners_, [&](const auto& one) { return !headers.contains(one.first); });
  for (const std::string& header : headers) {
    if (!listeners_.contains(header)) listeners_[header] = make(header);
  }
  eventfd_write(wake_.get(), 1);
}

void Multiplexer::drain(std::chrono::milliseconds socket_timeout) {
  const auto has_read_all = [this](bool sockets) {
    return std::ranges::none_of(streams_, [&](const auto& one) {
      return one.second.is_reading && one.second.is_socket == sockets;
    });
  };
  std::unique_lock lock(mutex_);
  served_.wait(lock, [&] { return has_read_all(false); });
  served_.wait_for(lock, socket_timeout, [&] { return has_read_all(true); });
}

void Multiplexer::finish_streams() {
  const std::lock_guard lock(mutex_);
  for (auto& [id, stream] : streams_) stream.peer_has_finished = true;
  eventfd_write(wake_.get(), 1);
}

void Multiplexer::close_streams() {
  const std::lock_guard lock(mutex_);
  streams_.clear();
  served_.notify_all();
}

void Multiplexer::run(const std::stop_token& stop) {
  const std::stop_callback at_stop(stop, [this] { eventfd_write(wake_.get(), 1); });
  while (!stop.stop_requested() && run_once(-1)) {
  }
}

std::vector<pollfd> Multiplexer::events_to_await() const {
  std::vector<pollfd> events{
      {wake_.get(), POLLIN, 0},
      {link_.get(), static_cast<short>(POLLIN | (unsent_.empty() ? 0 : POLLOUT)), 0}};
  const bool has_room = unsent_.size() < congested_bytes;
  for (const auto& [header, sockets] : listeners_) {
    for (const Descriptor& socket : sockets)
      events.push_back({has_room ? socket.get() : -1, POLLIN, 0});
  }
  for (const auto& [id, stream] : streams_) {
    const bool reads = has_room && stream.is_reading && stream.credit > 0;
    const auto wanted =
        static_cast<short>((reads ? POLLIN : 0) | (stream.unwritten.empty() ? 0 : POLLOUT));
    if (wanted != 0) events.push_back({stream.local.get(), wanted, 0});
  }
  return events;
}

bool Multiplexer::run_once(int timeout_ms) {
  std::unique_lock lock(mutex_);
  auto events = events_to_await();
  lock.unlock();
  poll(events.data(), events.size(), timeout_ms);
  lock.lock();
  std::set<int> ready;
  for (const pollfd& event : events) {
    if (event.revents != 0) ready.insert(event.fd);
  }
  if (ready.contains(link_.get()) && !read_link()) return false;
  for (const auto& [header, sockets] : listeners_) {
    for (const Descriptor& socket : sockets) {
      if (ready.contains(socket.get()))
        open(header, Descriptor(accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    }
  }
  for (auto at = streams_.begin(); at != streams_.end();) {
    const bool goes_on = serve(at->first, at->second, ready.contains(at->second.local.get()));
    at = goes_on ? std::next(at) : streams_.erase(at);
  }
  if (!unsent_.empty())
    unsent_.erase(0, std::max<ssize_t>(write(link_.get(), unsent_.data(), unsent_.size()), 0));
  if (unsent_.size() > max_unsent_bytes) throw std::runtime_error("it does not read its answers");
  if (eventfd_t count = 0; ready.contains(wake_.get())) eventfd_read(wake_.get(), &count);
  served_.notify_all();
  return true;
}

bool Multiplexer::read_link() {
  std::array<char, 2 * max_frame_bytes> buffer;
  const ssize_t size = read(link_.get(), buffer.data(), buffer.size());
  if (size <= 0) return size < 0 && errno == EAGAIN;
  received_.append(buffer.data(), size);
  std::string_view rest = received_;
  for (FrameHead head{}; rest.size() >= sizeof head;) {
    std::memcpy(&head, rest.data(), sizeof head);
    const std::size_t payload_size = head.type == FrameType::credit ? 0 : head.size;
    if (payload_size > max_frame_bytes) throw std::runtime_error("a frame is too long");
    if (rest.size() < sizeof head + payload_size) break;
    handle(head, rest.substr(sizeof head, payload_size));
    rest.remove_prefix(sizeof head + payload_size);
  }
  received_.erase(0, received_.size() - rest.size());
  return true;
}

void Multiplexer::handle(const FrameHead& head, std::string_view payload) {
  if (head.type > FrameType::reset) throw std::runtime_error("a frame is of no known type");
  if (head.type == FrameType::message) return handlers_.on_message(payload);
  const auto found = streams_.find(head.stream);
  if (head.type == FrameType::open) {
    if (found != streams_.end() || head.stream % 2 == next_id_ % 2)
      throw std::runtime_error("a new stream has a number that is not free");
    if (streams_.size() >= max_streams || !attach(head.stream, handlers_.on_open(payload)))
      queue(FrameType::reset, head.stream);
    return;
  }
  // The frame may have crossed this side's reset.
  if (found == streams_.end()) return;
  Stream& stream = found->second;
  if (head.type == FrameType::data && stream.is_writing && !stream.peer_has_finished)
    stream.unwritten += payload;
  if (head.type == FrameType::credit) stream.credit += head.size;
  if (stream.unwritten.size() > window_bytes || stream.credit > window_bytes)
    throw std::runtime_error("a stream has overrun its window");
  stream.peer_has_finished |= head.type == FrameType::finish;
  stream.peer_has_reset |= head.type == FrameType::reset;
}

void Multiplexer::write_local(std::uint32_t id, Stream& stream) {
  const ssize_t size = write(stream.local.get(), stream.unwritten.data(), stream.unwritten.size());
  if (size > 0) {
    stream.unwritten.erase(0, size);
    queue({FrameType::credit, id, static_cast<std::uint32_t>(size)}, {});
  } else if (errno != EAGAIN) {
    // What the receiver answered before it closed is still read.
    stream.has_failed_to_write = true;
    stream.is_writing = false;
    stream.unwritten.clear();
  }
}

// False after an error.
bool Multiplexer::read_local(std::uint32_t id, Stream& stream) {
  std::array<char, max_frame_bytes> buffer;
  const ssize_t size =
      read(stream.local.get(), buffer.data(), std::min(buffer.size(), stream.credit));
  if (size > 0) {
    stream.credit -= size;
    queue(FrameType::data, id, {buffer.data(), static_cast<std::size_t>(size)});
  } else if (size == 0 || errno == EIO) {  // A terminal's master ends with that.
    stream.is_reading = false;
    queue(FrameType::finish, id);
  } else if (errno != EAGAIN) {
    return false;
  }
  return true;
}

// False once the stream is over.
bool Multiplexer::serve(std::uint32_t id, Stream& stream, bool is_ready) {
  if (!stream.unwritten.empty()) write_local(id, stream);
  if (stream.peer_has_reset) {
    stream.is_reading = false;
    if (stream.unwritten.empty()) reset_on_close(stream.local);
    return !stream.unwritten.empty();
  }
  if (stream.peer_has_finished && stream.is_writing && stream.unwritten.empty()) {
    shutdown(stream.local.get(), SHUT_WR);
    stream.is_writing = false;
  }
  const bool has_failed_to_read =
      is_ready && stream.is_reading && stream.credit > 0 && !read_local(id, stream);
  if (has_failed_to_read || (stream.has_failed_to_write && !stream.is_reading)) {
    queue(FrameType::reset, id);
    return false;
  }
  return stream.is_reading || stream.is_writing;
}

}  // namespace postern::confine
