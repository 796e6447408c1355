// What a client sends goes on only if its flow is authorized under the workload's state as that was
// after the bytes were read. So whatever narrows the state need not wait for running flows, in this
// process or in any other.
#pragma once

#include "filters/driver.hpp"

namespace postern {

class UploadGuard final : public Body {
 public:
  // While it holds a piece back, the flow's owner authorizes the flow again and wakes it.
  // `is_sent`, unless it is null, is set when the end has passed.
  UploadGuard(Body& source, const Driver& driver, const std::shared_ptr<const Snapshot>& latest,
              ExchangeControl& exchange, bool* is_sent = nullptr)
      : source_(source), driver_(driver), latest_(latest), exchange_(exchange), is_sent_(is_sent) {}
  ~UploadGuard() override;

  Result<Piece> take() override;

 private:
  bool is_authorized() const;
  Piece pass(Piece piece);

  Body& source_;
  const Driver& driver_;
  const std::shared_ptr<const Snapshot>& latest_;
  ExchangeControl& exchange_;
  bool* is_sent_;
  std::optional<Piece::Kind> held_;
  std::string held_bytes_;
  Future<bool> synchronized_;
};

}  // namespace postern
