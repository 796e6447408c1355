// A connection, with or without TLS. No call blocks: reading says when nothing is there, and writes
// are gathered until the writer next waits, so that a head and its body leave in one packet.
#pragma once

#include "certs/openssl.hpp"
#include "proxy/net/buffer.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/relay_budget.hpp"

namespace postern {

class Stream {
 public:
  explicit Stream(AsyncFd socket);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // What has been read and not consumed is taken as the start of the handshake.
  Task<bool> start_tls(Owned<SSL> session);
  const SSL* tls() const { return tls_.get(); }
  int descriptor() const { return socket_.get(); }

  // From now on, large buffers are paid for. Without room for them, it works in small ones.
  void charge_reads_to(const RelayAccount& account) { account.attach(input_charge_); }
  void charge_writes_to(const RelayAccount& account) { account.attach(output_charge_); }
  void charge_to(const RelayAccount& account) {
    charge_reads_to(account);
    charge_writes_to(account);
  }

  enum class Read : std::uint8_t { more, none_yet, closed, broken };
  // Adds to input(), and ends the life of views into it.
  Read fill();
  // Waits for something other than `none_yet`, which is what the deadline gives.
  Task<Read> fill_by(Deadline deadline);
  std::string_view input() const { return input_.view(); }
  void consume(std::size_t count) { input_.consume(count); }
  // After `none_yet`.
  Signal& readable() { return socket_.readable(); }

  // After `closed`: TLS has ended without close_notify, so anyone on the way may have cut it.
  bool lacks_close_notify() const;

  // These two ask the kernel, where the calls above trust the event loop.
  bool is_quiet();
  bool was_reset();

  // Always accepts the bytes. A writer of bodies waits for drained() while is_congested().
  void write(std::string_view bytes);
  std::size_t unsent() const { return plaintext_.size() + outgoing_.size(); }
  bool is_congested() const { return unsent() >= congestion_bytes; }
  bool is_flushed() const { return unsent() == 0 && is_finishing_ == is_finished_; }
  bool cannot_write() const { return cannot_write_; }
  // Notified whenever bytes have left, or never will.
  Signal& drained() { return drained_; }
  // Waits until all is sent, or nothing has left for this long.
  Task<> flush(Clock::duration timeout);

  // Ends our direction cleanly, after what was written.
  void finish();
  // Before finish().
  void omit_close_notify() { owes_close_notify_ = false; }
  // Has the peer see a reset when this is destroyed, so that a cut never looks like an end.
  void abort();
  bool is_aborted() const { return is_aborted_; }

 private:
  static constexpr std::size_t congestion_bytes = std::size_t{48} << 10;
  friend struct StreamBio;

  bool reads_in_bulk() const { return !input_charge_.is_counted() || input_charge_.amount() > 0; }
  bool receive(Buffer& buffer);
  Read decrypt();
  void write_records(std::string_view bytes);
  void encrypt(std::string_view bytes);
  void send();
  Task<> keep_sending();

  AsyncFd socket_;
  Owned<SSL> tls_;
  Buffer incoming_;  // TLS records that OpenSSL has yet to take.
  Buffer input_;
  Buffer plaintext_;  // Written, and not yet a TLS record.
  Buffer outgoing_;
  Charge input_charge_;
  Charge output_charge_;
  Read ending_ = Read::none_yet;
  std::uint8_t full_reads_ = 0;
  bool was_last_read_large_ = false;
  bool cannot_write_ = false;
  bool was_reset_ = false;
  bool is_finishing_ = false;
  bool is_finished_ = false;
  bool owes_close_notify_ = true;
  bool is_aborted_ = false;
  Signal written_;
  Signal drained_;
  Task<> sender_;
};

}  // namespace postern
