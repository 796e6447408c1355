// One request or tunnel as filters see it. Every hook gets a `const Call&`, and so can write only
// its `info`. The rest changes through the driver, at the points that are named here.
#pragma once

#include <chrono>

#include "config/snapshot.hpp"
#include "filters/services.hpp"
#include "filters/stream_info.hpp"
#include "filters/workload_state.hpp"
#include "policy/admission.hpp"

namespace postern {

class ConnectionAdmission;
class FilterFactory;
class MemoryReservation;
class MessageGate;

// Who asks for which host. It is the same for every request of a connection, until a reload.
struct Context {
  const Snapshot& snapshot;
  const Workload& workload;
  WorkloadState* const state;  // Null offline.
  const Caller& caller;
  const Admission& admission;
  const bool secure;
  const FilterFactory* const served_by;  // Null unless a filter serves this host itself.
};

enum class FlowKind : std::uint8_t { connection, tunnel, request, message };

// What filters and the driver may ask of whoever runs them.
class ExchangeControl {
 public:
  virtual std::chrono::steady_clock::time_point now() const = 0;
  // Has the driver asked again, and both bodies pulled again.
  virtual void wake() = 0;
  // The same, as a function that any thread may call, even after the exchange has ended.
  virtual std::function<void()> waker() = 0;
  // Writes an audit record of its own, as for a refused message.
  virtual void report(const StreamInfo& info) = 0;
  virtual std::unique_ptr<MemoryReservation> reserve_memory() = 0;

 protected:
  ~ExchangeControl() = default;
};

// As much of a request's body as has been read.
struct BufferedBody {
  std::string bytes;
  bool is_whole = false;
  bool is_rewritten = false;  // It is no longer what the client sent.
};

struct Call : Context {
  const ConnectionAdmission& connection;
  const Services& services;
  ExchangeControl& exchange;
  MessageGate& messages;
  const std::uint64_t id;  // The audit record's.
  // A request, or a tunnel. That has a CONNECT for its request, and no target or selection.
  const FlowKind kind;

  // Settled by `normalise`, before any filter authorizes. A Rewrite has that begin again.
  const Request& request;
  Target target;        // Only an inspected request has a parsed query,
  Selection selection;  // or a selection.

  const BufferedBody& body;  // It grows after a NeedBody, and a Rewrite replaces it.
  UpstreamRoute route;       // A Reroute replaces it.
  StreamInfo& info;

  bool is_inspected() const { return admission.mode == Admission::Mode::inspected; }
};

// What `restrict_admission` may add to.
struct AdmissionDraft {
  const Context& context;
  std::vector<const Middleware*>& middlewares;
  std::vector<AddressRule>& address_rules;
};

// What `normalise` may write. `call` shows each change at once.
struct CallDraft {
  const Call& call;
  Request& request;
  Target& target;
  Selection& selection;
};

}  // namespace postern
