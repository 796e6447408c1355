#include "proxy/net/stream.hpp"

#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/log.hpp"
#include "proxy/net/socket.hpp"

namespace postern {
namespace {

constexpr std::size_t record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;
constexpr std::size_t read_bytes = 7 * record_bytes;
constexpr int full_reads_per_turn = 4;

}  // namespace

// OpenSSL reads and writes our buffers through this. Its own read-ahead would move all that is
// unread up for each record. It is never shown an end of file,
// after which it would refuse to write: a peer that has finished may still be listening.
struct StreamBio {
  static Stream& stream_of(BIO* bio) { return *static_cast<Stream*>(BIO_get_data(bio)); }

  static int read(BIO* bio, char* data, std::size_t size, std::size_t* count) {
    Stream& stream = stream_of(bio);
    BIO_clear_retry_flags(bio);
    Buffer& ciphertext = stream.incoming_;
    if (ciphertext.empty()) stream.receive(ciphertext);
    *count = ciphertext.view().copy(data, size);
    ciphertext.consume(*count);
    if (ciphertext.empty()) ciphertext.rest();
    if (*count == 0) BIO_set_retry_read(bio);
    return *count > 0 ? 1 : 0;
  }

  static int write(BIO* bio, const char* data, std::size_t size, std::size_t* count) {
    Stream& stream = stream_of(bio);
    if (!stream.cannot_write_) stream.outgoing_.append({data, size});
    stream.written_.notify();
    *count = size;
    return 1;
  }

  static long control(BIO* /*bio*/, int command, long /*number*/, void* /*data*/) {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
  }

  static BIO* make(Stream& stream) {
    static BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "postern");
      require_openssl(made != nullptr, "cannot set up TLS");
      BIO_meth_set_read_ex(made, read);
      BIO_meth_set_write_ex(made, write);
      BIO_meth_set_ctrl(made, control);
      return made;
    }();
    BIO* bio = BIO_new(method);
    require_openssl(bio != nullptr, "cannot set up TLS");
    BIO_set_data(bio, &stream);
    BIO_set_init(bio, 1);
    return bio;
  }
};

Stream::Stream(AsyncFd socket) : socket_(std::move(socket)), sender_(keep_sending()) {
  sender_.start(drained_);
}

Stream::~Stream() {
  if (unsent() > 0) abort();
  // RFC 9112, section 9.8. To a client close_notify can end a body, so only finish() sends one.
  if (!tls_ || SSL_is_server(tls_.get()) != 0 || is_aborted_) return;
  is_finishing_ = true;
  send();
}

Task<bool> Stream::start_tls(Owned<SSL> session) {
  tls_ = std::move(session);
  incoming_.swap(input_);
  BIO* bio = StreamBio::make(*this);
  SSL_set_bio(tls_.get(), bio, bio);
  while (true) {
    const int status = SSL_do_handshake(tls_.get());
    if (status == 1) co_return true;
    if (SSL_get_error(tls_.get(), status) != SSL_ERROR_WANT_READ || ending_ != Read::none_yet)
      break;
    co_await socket_.readable();
  }
  send();  // The alert that says why.
  co_return false;
}

bool Stream::receive(Buffer& buffer) {
  if (!socket_.may_read() || ending_ != Read::none_yet) return false;
  const auto room = reads_in_bulk() ? buffer.room(record_bytes)
                                    : buffer.tight_room(record_bytes).first(record_bytes);
  const ssize_t count = recv(socket_.get(), room.data(), room.size(), 0);
  if (count == 0) ending_ = was_reset_ ? Read::broken : Read::closed;
  if (count < 0 && errno != EAGAIN) ending_ = Read::broken;
  // A short read has emptied the socket. After several full ones, other connections get a turn.
  if (count < std::ssize(room)) {
    full_reads_ = 0;
    if (count > 0 || ending_ == Read::none_yet) socket_.read_would_block();
  } else if (++full_reads_ % full_reads_per_turn == 0) {
    socket_.read_would_block();
  }
  if (count <= 0) return false;
  buffer.commit(count);
  was_last_read_large_ = std::cmp_greater_equal(count, record_bytes);
  return true;
}

Stream::Read Stream::decrypt() {
  // Asked again after a fatal alert, OpenSSL reports a clean end.
  if (ending_ != Read::none_yet) return ending_;
  const std::size_t most = reads_in_bulk() ? read_bytes : record_bytes;
  std::size_t total = 0;
  // Once there is something to hand on, only records that are already here are worth the call.
  while (total < most && (!incoming_.empty() || (total == 0 && socket_.may_read()))) {
    const auto room = reads_in_bulk() ? input_.room(record_bytes)
                                      : input_.tight_room(most + record_bytes - total);
    std::size_t count = 0;
    if (SSL_read_ex(tls_.get(), room.data(), room.size(), &count) != 1) {
      const int error = SSL_get_error(tls_.get(), 0);
      if (error == SSL_ERROR_WANT_READ) {
        if (ending_ == Read::closed && SSL_has_pending(tls_.get()) != 0) ending_ = Read::broken;
      } else {
        ending_ = error == SSL_ERROR_ZERO_RETURN ? Read::closed : Read::broken;
        ERR_clear_error();
      }
      break;
    }
    input_.commit(count);
    total += count;
  }
  return total > 0 ? Read::more : ending_;
}

Stream::Read Stream::fill() {
  if (was_last_read_large_ && socket_.may_read())
    input_charge_.try_resize((tls_ ? 2 : 1) * Buffer::block_size);
  const Read result = tls_ ? decrypt() : receive(input_) ? Read::more : ending_;
  if (result == Read::more) return result;
  input_.fit();
  input_charge_.release();
  return result;
}

Task<Stream::Read> Stream::fill_by(Deadline deadline) {
  Read result = fill();
  while (result == Read::none_yet && co_await wait_until(deadline, &readable())) result = fill();
  co_return result;
}

bool Stream::lacks_close_notify() const {
  return tls_ && (SSL_get_shutdown(tls_.get()) & SSL_RECEIVED_SHUTDOWN) == 0;
}

bool Stream::is_quiet() {
  char byte = 0;
  return recv(socket_.get(), &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

bool Stream::was_reset() {
  return was_reset_ |= cannot_write_ || take_socket_error(socket_.get()) != 0;
}

void Stream::encrypt(std::string_view bytes) {
  std::size_t count = 0;
  if (bytes.empty() || SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &count) == 1) return;
  ERR_clear_error();
  cannot_write_ = true;
}

void Stream::write(std::string_view bytes) {
  if (cannot_write_ || is_finishing_) return;
  written_.notify();
  if (!tls_) {
    outgoing_.append(bytes);
  } else {
    write_records(bytes);
  }
  if (!socket_.may_write()) output_charge_.cover(outgoing_);
}

// Small writes share a record. Whole records are sealed straight from the caller's bytes.
void Stream::write_records(std::string_view bytes) {
  if (!plaintext_.empty() && plaintext_.size() + bytes.size() >= record_bytes) {
    const std::size_t missing = record_bytes - plaintext_.size();
    plaintext_.append_tightly(bytes.substr(0, missing));
    encrypt(plaintext_.view());
    plaintext_.consume(record_bytes);
    bytes.remove_prefix(missing);
  }
  const std::size_t whole = bytes.size() - (bytes.size() % record_bytes);
  encrypt(bytes.substr(0, whole));
  plaintext_.append_tightly(bytes.substr(whole));
}

void Stream::send() {
  encrypt(plaintext_.view());
  plaintext_.consume(plaintext_.size());
  plaintext_.rest();
  if (is_finishing_ && tls_ && std::exchange(owes_close_notify_, false) &&
      SSL_shutdown(tls_.get()) < 0)
    ERR_clear_error();
  if (!outgoing_.empty() && socket_.may_write()) {
    // The last bytes share a packet with the end.
    const int flags = MSG_NOSIGNAL | (is_finishing_ ? MSG_MORE : 0);
    const ssize_t count = ::send(socket_.get(), outgoing_.view().data(), outgoing_.size(), flags);
    if (count < 0 && errno != EAGAIN) cannot_write_ = true;
    // This call has taken the error that the next read would have reported.
    if (count < 0 && errno == ECONNRESET) was_reset_ = true;
    if (count > 0) outgoing_.consume(count);
    if (!outgoing_.empty()) socket_.write_would_block();
  }
  if (cannot_write_) outgoing_.consume(outgoing_.size());
  if (!outgoing_.empty()) return output_charge_.cover(outgoing_);
  outgoing_.rest();
  output_charge_.release();
  if (is_finishing_ && !std::exchange(is_finished_, true)) shutdown(socket_.get(), SHUT_WR);
}

Task<> Stream::keep_sending() {
  while (true) {
    co_await (outgoing_.empty() ? written_ : socket_.writable());
    try {
      send();
    } catch (const std::exception& error) {
      // Its writers must not wait for a sender that has gone.
      log_error(error.what());
      cannot_write_ = true;
    }
    drained_.notify();
  }
}

Task<> Stream::flush(Clock::duration timeout) {
  while (!is_flushed() && co_await wait_until(Clock::now() + timeout, &drained_)) {
  }
}

void Stream::finish() {
  is_finishing_ = true;
  written_.notify();
}

void Stream::abort() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  if (!std::exchange(is_aborted_, true))
    setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace postern
