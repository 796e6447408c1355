// A call that is under way, decided again under a newer snapshot, on the facts that were judged.
#pragma once

#include "filters/chain.hpp"
#include "filters/pass.hpp"

namespace postern {

class Rehearing {
 public:
  // `pass` has been admitted.
  Rehearing(std::shared_ptr<const Pass> pass, const Call& first);

  // Why the call may not go on. If it may, its later messages are judged here, so this must then
  // live as long as the call, or until the next rehearing.
  std::optional<Refusal> decide();

 private:
  std::optional<Refusal> check_messages() const;

  std::shared_ptr<const Pass> pass_;
  const Call& first_;
  const Services services_{};
  Request request_;
  StreamInfo info_;
  Call call_;
  Chain chain_;
};

}  // namespace postern
