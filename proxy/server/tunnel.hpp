// Bytes that are relayed unread, from the decision to the audit record.
#pragma once

#include "proxy/net/stream.hpp"
#include "proxy/server/driven_flow.hpp"

namespace postern {

class Tunnel final : DrivenFlow {
 public:
  Tunnel(Client& client, const ConnectionTarget& target, Stream& stream);
  ~Tunnel();

  // Dials for a client that is silent, and may be waiting for the origin to speak first. Null if
  // that is refused or fails. Unless run() follows, this leaves no record.
  Task<Stream*> dial_ahead();
  // Refuses the bytes, or relays them.
  Task<> run();
  // For a client that is denied and has gone. Its next connection can then be allowed.
  void refuse_with_question();

 private:
  // These leave a refusal with the driver.
  Task<> open();
  Task<bool> settle(std::function<Outcome()> ask);
  Task<> relay();

  void send_refusal();
  Record describe() const override;
  std::optional<Refusal> check_revoked() override { return reauthorize(nullptr); }
  void report(const StreamInfo& info) override { client_.record(new_record(info)); }

  Stream& stream_;
  Request request_;
  BufferedBody no_body_;
  std::unique_ptr<Body> upload_;
  std::unique_ptr<Body> guarded_upload_;
  std::optional<Attempt> attempt_;
  std::unique_ptr<Stream> origin_;
  bool is_probe_ = false;
};

}  // namespace postern
