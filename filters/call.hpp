// One request as filters see it, and what they have found out about it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/snapshot.hpp"
#include "filters/http/body.hpp"
#include "filters/http/message.hpp"
#include "filters/masking/masks.hpp"
#include "filters/services.hpp"
#include "policy/admission.hpp"
#include "policy/verdict.hpp"

namespace postern {

class Chain;

enum class Decision : std::uint8_t { allow, deny, audit };
std::string_view name_of(Decision decision);

struct Tokens {
  std::uint64_t input = 0;
  std::uint64_t output = 0;
  bool is_estimate = false;
  std::uint64_t cached = 0;  // Among the input's.
};

struct ModelCall {
  std::string route;
  std::string model;  // As it was sent.
  std::string requested_model;
  std::optional<Tokens> tokens;
};

// For the audit record, the metrics and `postern explain`. Never a secret, header value or body.
struct StreamInfo {
  Decision decision = Decision::deny;
  // Why it was refused, would have been but for audit mode, or failed on the way.
  std::optional<Refusal> refusal;
  Verdict verdict;
  std::string_view protocol = "http";
  std::string_view method;  // Only for a WebSocket message.
  std::string path;         // As it was judged.
  std::string operation;
  std::vector<std::string> credentials;  // The names of those that were sent.
  ModelCall inference;

  // The key of the entry that decided, or nothing.
  std::string_view policy() const;
  // A denial overrules the decision. A failure leaves it as it was.
  void set_refusal(Refusal why);
};

// Where a request is sent. Requests with equal destinations may share a connection.
struct Destination {
  Authority authority;
  bool secure = true;
  std::optional<AddressRule> addresses;  // None where the operator chose the place.
  std::string workload;

  auto operator<=>(const Destination&) const = default;
};

// Who asks for which host. It is the same for every request of a connection, until a reload.
struct Context {
  const Snapshot& snapshot;
  const Workload& workload;
  const Caller& caller;
  const Admission& admission;
  bool secure;
};

// What a filter may ask of the exchange that runs it.
class ExchangeControl {
 public:
  // Has both bodies pulled again, because a transform has bytes that no peer sent.
  virtual void wake() = 0;
  // Writes an audit record of its own, as for a refused WebSocket message.
  virtual void report(const StreamInfo& info) = 0;
  // Counts so many bytes, in place of the last figure, against limits.max_buffered_bytes. False if
  // there is no room for them.
  virtual bool hold(std::size_t /*bytes*/) { return true; }

 protected:
  ~ExchangeControl() = default;
};

struct Call : Context {
  const Services& services;
  ExchangeControl& exchange;
  std::uint64_t id;  // The audit record's.
  Request& request;
  StreamInfo& info;

  // Set by the first filter. Only an inspected request has a selection, or a parsed query.
  Target target;
  Selection selection;

  std::string body;  // As much as has been read.
  bool body_is_whole = false;
  bool body_is_redacted = false;  // Setting this has the whole chain decide afresh.

  // To be tried in order. Empty for the host that was admitted.
  std::vector<Destination> destinations;

  Chain* chain = nullptr;  // The one that runs this call.

  bool is_inspected() const { return admission.mode == Admission::Mode::inspected; }
};

// One try at sending a call. It starts from the request as it was decided, which stays unchanged,
// so that nothing added here reaches a log or another destination.
class Attempt {
 public:
  Attempt(const Request& decided, Body& body, const Destination& destination, std::size_t index)
      : decided_(decided), body_(body), destination_(destination), index_(index) {}

  const Destination& destination() const { return destination_; }
  // Its place in Call::destinations.
  std::size_t index() const { return index_; }
  const Request& head() const { return edited_ ? *edited_ : decided_; }
  Request& edit_head() { return edited_ ? *edited_ : edited_.emplace(decided_); }
  // After a WebSocket upgrade, this carries the client's frames.
  BodyPipe& body() { return body_; }
  Masks& masks() { return masks_; }

 private:
  const Request& decided_;
  std::optional<Request> edited_;
  BodyPipe body_;
  Masks masks_;
  const Destination& destination_;
  std::size_t index_;
};

}  // namespace postern
