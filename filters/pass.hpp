// A caller's standing with one host, under one snapshot. The server makes one for a connection, and
// the offline commands one for a request, both here.
#pragma once

#include <memory>

#include "filters/call.hpp"

namespace postern {

struct Pass {
  std::shared_ptr<const Snapshot> snapshot;
  const Workload* workload;
  Caller caller;
  Destination destination;
  Result<Admission> admission;
  // On a host that inference has taken over, the policy's own pass, for its other paths.
  std::shared_ptr<const Pass> ordinary;

  static Pass issue(std::shared_ptr<const Snapshot> snapshot, const Workload& workload,
                    Caller caller, const Authority& authority, bool secure);

  bool is(Admission::Mode mode) const { return admission && admission->mode == mode; }
  // Only if admitted.
  Context context() const { return {*snapshot, *workload, caller, *admission, destination.secure}; }
  // The decision on bytes that are relayed unread.
  StreamInfo judge_tunnel() const;
  // Why a connection that was made under an older pass may not go on under this one.
  std::optional<Refusal> objection_to(const Pass& older) const;
};

// The pass that this request is judged under: `pass`, or its ordinary one.
std::shared_ptr<const Pass> narrowed(std::shared_ptr<const Pass> pass, const Request& request);

}  // namespace postern
