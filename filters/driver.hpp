// Takes one request or tunnel through the chain: for the server, the offline commands, a reload and
// the fuzzer alike. It never blocks. While an outcome is Undecided, its owner supplies the body, or
// waits for a wake or the deadline, and then calls the same phase again.
#pragma once

#include "filters/chain.hpp"
#include "filters/computation.hpp"
#include "filters/decider.hpp"

namespace postern {

class DetachedChain;

class Driver final : MessageGate {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  Driver(std::shared_ptr<const ConnectionAdmission> admission, const CallParts& parts);
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver();

  Outcome authorize();
  // Authorizes first, unless that is done.
  Outcome commit();
  // Only once the call is committed. `turn` counts from 0, until an attempt is the last.
  Attempt make_attempt(Body& body, std::size_t turn) const;
  Outcome prepare(Attempt& attempt);
  ResponseOutcome on_response(Attempt& attempt, Response& response, BodyPipe& body);

  // The pure half of MessageGate::submit().
  MessageOutcome authorize_message(Message& message);
  bool are_read() const override;

  // After a reload, or when the workload's state has narrowed. Until the call has begun to commit,
  // authorization simply starts again, under `newer`. After that the call keeps its filters, and
  // goes on only if `newer` allows it at once.
  std::optional<Refusal> reauthorize(std::shared_ptr<const ConnectionAdmission> newer);
  // A costly body is judged again off the worker. Until that is concluded, none of it may be sent.
  bool is_reevaluating() const { return reevaluating_ != nullptr; }
  // After each wake meanwhile.
  std::optional<Refusal> conclude_reevaluation();
  // When the wait that is under way is over, if there is one.
  TimePoint deadline() const { return wait_ ? wait_->deadline : TimePoint::max(); }

  // For a refusal or a failure that was no outcome of this driver's.
  void refuse(const Refusal& refusal);
  const std::optional<Refusal>& refusal() const { return refusal_; }
  Reply format_error(const Refusal& refusal);
  void on_failure(const Attempt& attempt, const Refusal& failure);
  std::optional<Refusal> check_request_trailers(Headers& trailers) const;
  void on_response_trailers(Headers& trailers) { chain_->on_response_trailers(trailers); }
  bool close_gracefully(const Refusal& why) { return chain_->close_gracefully(why); }

  // Destroys the filters, which may still write to the call's `info`. No phase can follow.
  void finish();

  // The one that the call was authorized under, and the one that has last had its say.
  const ConnectionAdmission& admission() const { return *admission_; }
  const ConnectionAdmission& latest_admission() const;
  // Null unless the caller was admitted.
  const Call* call() const { return chain_ ? &chain_->call() : nullptr; }

 private:
  enum class Phase : std::uint8_t { authorizing, authorized, committing, committed };
  struct Reevaluation;
  struct DetachedReevaluation;

  // Whatever ends it cancels the future.
  struct PendingWait {
    PendingWait(Wait wait, ExchangeControl& exchange);
    PendingWait(const PendingWait&) = delete;
    PendingWait& operator=(const PendingWait&) = delete;
    ~PendingWait() { future->abandon(); }

    std::shared_ptr<Completion> future;
    TimePoint deadline;
    Refusal if_late;
  };

  struct PendingMessage {
    Chain::MessageCursor cursor;
    bool is_authorized = false;
    bool is_stale = false;  // It was authorized before a reload.
    std::optional<std::string> authorized_text;
    // Its answer off the worker, unless it has to be judged here after all.
    std::unique_ptr<Computation<std::optional<std::pair<MessageStep, Message>>>> detached;
  };

  MessageOutcome submit(Message& message) override;
  void refuse(Message& message, Refusal why) override;

  template <class Answer, class Ask>
  std::optional<Answer> await(const Ask& ask);
  Outcome conclude(std::optional<Step> step);
  MessageOutcome conclude(Message& message, std::optional<MessageStep> step);
  Decider decider(FlowKind kind, StreamInfo& info) const;
  bool is_host_granted();
  bool must_leave_worker(std::size_t bytes);
  Step authorize_chain();
  MessageStep authorize_in_chain(Message& message, PendingMessage& pending);
  std::optional<Refusal> reevaluate(const std::shared_ptr<const ConnectionAdmission>& newer);
  std::optional<Refusal> judge_reevaluation(const Outcome& outcome);
  std::optional<Refusal> check_revoked() const;
  Chain& latest_chain();

  std::shared_ptr<const ConnectionAdmission> admission_;
  CallParts parts_;
  Phase phase_ = Phase::authorizing;
  std::optional<Refusal> refusal_;            // It is final: no phase goes on after it.
  const Destination* destination_ = nullptr;  // Of the latest attempt.
  std::unique_ptr<Chain> chain_;
  std::unique_ptr<DetachedChain> detached_;  // It has the chain meanwhile.
  std::optional<Destination> granted_;  // The admitted host, at the addresses of the call's grant.
  std::unique_ptr<Reevaluation> reevaluation_;
  std::unique_ptr<DetachedReevaluation> reevaluating_;
  std::optional<PendingMessage> message_;
  std::optional<PendingWait> wait_;  // Last, so that it ends before the filter that asked for it.
};

}  // namespace postern
