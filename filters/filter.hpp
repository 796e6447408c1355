// The filter contract. Each folder beside this file has one FilterFactory, which
// filters/meson.build puts in order. It makes a Filter for each call in which it has a part.
#pragma once

#include "filters/attempt.hpp"
#include "filters/review.hpp"
#include "filters/step.hpp"

namespace postern {

struct RefusedFlow;

// A refusal as the client is told of it.
struct ErrorReport {
  const Refusal& refusal;
  std::string_view policy;  // The entry that decided. It may be empty.
  std::uint64_t id;         // The audit record's.
};

// A plain synchronous object with state for one exchange. Its destructor runs when the exchange
// ends, however it ends, and before the audit record is written. A hook that answers NeedBody or
// Wait is asked again; one that has answered Continue is not.
class Filter {
 public:
  Filter() = default;
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;
  virtual ~Filter() = default;

  // Pure: it changes nothing but this object and the call's `info`, and needs no secret. Offline
  // commands, a Rewrite and a reload all repeat it, each with a new object, and perhaps with
  // more of the body than it asks for. For a costly body it runs off the worker, so this is the
  // place for all work on one. It may keep `call`, but no reference to a member of that.
  virtual AuthorizeStep authorize(const Call& /*call*/) { return Continue{}; }
  // What `authorize` has read, if a denial of the call is to be reviewed.
  virtual void describe(const Call& /*call*/, ParsedOperation& /*operation*/) const {}
  // The effects, such as spending a budget. Once for a call, when every filter has authorized it.
  virtual CommitStep commit(const Call& /*call*/) { return Continue{}; }
  // For each attempt.
  virtual Step prepare(const Call& /*call*/, Attempt& /*attempt*/) { return Continue{}; }
  // The attempt got no response. The next destination, if there is one, is tried.
  virtual void on_failure(const Call& /*call*/, const Attempt& /*attempt*/,
                          const Refusal& /*failure*/) {}
  // Sees each head, interim ones too. A transform that changes the length must reset
  // `content_length`. After an upgrade, `body` carries what the origin sends.
  virtual ResponseStep on_response(const Call& /*call*/, Attempt& /*attempt*/,
                                   Response& /*response*/, BodyPipe& /*body*/) {
    return Continue{};
  }
  virtual void on_response_trailers(Headers& /*trailers*/) {}
  // The call's refusal, whoever made it, in the form of this filter's protocol.
  virtual std::optional<Reply> format_error(const Call& /*call*/, const Refusal& /*refusal*/) {
    return std::nullopt;
  }

  // As `authorize`. After a Replace, the filters before this one authorize the message again.
  virtual MessageStep authorize_message(const Call& /*call*/, Message& /*message*/) {
    return Continue{};
  }
  // As `commit` and `prepare` in one: only in the server, once every filter has let it pass.
  virtual MessageStep prepare_message(const Call& /*call*/, Message& /*message*/) {
    return Continue{};
  }

  // The exchange is no longer allowed. True if this filter will tell the client why and then end
  // both bodies, for which it gets a short while. Otherwise they are cut.
  virtual bool close_gracefully(const Call& /*call*/, const Refusal& /*why*/) { return false; }
};

// Responses pass the filters in this order, and within one stage in the chain's.
enum class ResponseStage : std::uint8_t {
  before_masking,  // Only for a filter that takes secrets out of a response, or knows it has none.
  masking,
  after_masking,  // No secret's echo is left.
};

// The hooks that need no state. All of them are pure, and any thread may call them.
class FilterFactory {
 public:
  // Asked once for each admission, first. Nothing lifts its refusal.
  virtual std::optional<Refusal> restrict_admission(AdmissionDraft /*draft*/) const {
    return std::nullopt;
  }
  // Asked once for each admission. If not, no call under it has this factory normalise, make or
  // check anything, and so it costs a request nothing.
  virtual bool has_part(const Context& /*context*/) const { return true; }
  // Settles how the request is read. All factories do this before any makes a filter.
  virtual Step normalise(CallDraft /*draft*/) const { return Continue{}; }
  // Null if it has no part in this call. It is asked once the filters before it have authorized.
  virtual std::unique_ptr<Filter> make(const Call& /*call*/) const { return nullptr; }
  // The same for a tunnel, which has no body to ask for. `prepare` gets what the client sends, and
  // `on_response`, once the origin is connected, a made-up head and what the origin sends.
  virtual std::unique_ptr<Filter> make_for_tunnel(const Call& /*call*/) const { return nullptr; }
  virtual ResponseStage response_stage() const { return ResponseStage::after_masking; }

  // Why a request's trailers may not be sent.
  virtual std::optional<Refusal> check_request_trailers(const Headers& /*trailers*/) const {
    return std::nullopt;
  }

  // Asked of an upgrade. If any says yes, the message hooks see each of the client's messages.
  virtual bool reads_messages(const Call& /*call*/) const { return false; }
  // As `normalise`, for one of those.
  virtual std::optional<Close> normalise_message(const Call& /*call*/, Message& /*message*/) const {
    return std::nullopt;
  }

  // A filter may serve a host itself. Then its gate admits callers, in place of the workload's
  // policy. `request` is null while only the connection is known, and the answer is then whether
  // it may serve any.
  virtual std::shared_ptr<const Policy> gate(const Snapshot& /*snapshot*/) const { return nullptr; }
  virtual bool serves(const Snapshot& /*snapshot*/, const Authority& /*authority*/,
                      const Request* /*request*/) const {
    return false;
  }
  // Whether ALPN must not offer this caller HTTP/2.
  virtual bool needs_http1(const Caller& /*caller*/) const { return false; }
  // Why bytes may not be relayed unread.
  virtual std::optional<Refusal> check_tunnel(const Context& /*context*/) const {
    return std::nullopt;
  }

  // What allows a request that the policy denies for want of an entry or a rule, to be recorded as
  // `allow`. `flow.call` is there, with its target normalised. It is asked for each such denial,
  // before `waives`, and never for a deny rule's. Filters find the answer in `info.grant()`.
  virtual std::optional<RequestGrant> grants(const RefusedFlow& /*flow*/) const {
    return std::nullopt;
  }
  // Whether a flow that the policy denies goes on all the same, to be recorded as `audit`.
  virtual bool waives(const RefusedFlow& /*flow*/) const { return false; }
  // For a denial that is neither granted nor waived: whether to defer it, for this factory's
  // review. `flow.call` is null for the denial of a host.
  virtual Prospect defers(const RefusedFlow& /*flow*/) const { return Prospect::none; }
  // False if that review has nothing yet with which to let this caller reach this host.
  virtual bool holds_grants(const ConnectionAdmission& /*admission*/) const { return false; }
  virtual std::unique_ptr<Review> make_review() const { return nullptr; }
  // A server has refused a request or a tunnel. This one hook may have effects.
  virtual void on_denied(const ConnectionAdmission& /*admission*/, const Request& /*request*/,
                         const StreamInfo& /*info*/) const {}
  // After a reload: why the call that is `running` may not go on, although the same request was
  // allowed as `newer`. `destination` is null until an attempt has begun.
  virtual std::optional<Refusal> check_revoked(const Call& /*running*/, const Call& /*newer*/,
                                               const Destination* /*destination*/) const {
    return std::nullopt;
  }
  // Adds to the record of a refused request whose body no filter has read. `body` is as much as
  // had arrived, which may be nothing.
  virtual void describe_refused(const Request& /*request*/, const BufferedBody& /*body*/,
                                StreamInfo& /*info*/) const {}
  // A refusal that no filter has formatted, for a request whose head shows this protocol.
  virtual std::optional<Reply> format_error(const Request& /*request*/,
                                            const ErrorReport& /*error*/) const {
    return std::nullopt;
  }

 protected:
  ~FilterFactory() = default;
};

using FilterFactories = std::span<const FilterFactory* const>;

// In the order of filters/meson.build.
FilterFactories all_filters();

}  // namespace postern
