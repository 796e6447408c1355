// Takes one request or tunnel through the chain: for the server, the offline commands, a reload and
// the fuzzer alike. It never blocks. While an outcome is Undecided, its owner supplies the body, or
// waits for a wake or the deadline, and then calls the same phase again.
#pragma once

#include "filters/chain.hpp"
#include "filters/decider.hpp"

namespace postern {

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
  // When the wait that is under way is over, if there is one. A body that is read only for the
  // review of a denial has one too.
  TimePoint deadline() const { return wait_ ? wait_->deadline : read_deadline_; }
  // That of the call's denials, once they have come to a review.
  Prospect prospect() const { return prospect_; }
  // Whether the call was refused before any filter had read of its body.
  bool was_refused_unread() const { return was_refused_unread_ || parts_.body.bytes.empty(); }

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
    std::unique_ptr<Review> review;
    bool is_held = false;  // It waits for that.
  };

  MessageOutcome submit(Message& message) override;
  void refuse(Message& message, Refusal why) override;

  template <class Answer, class Ask>
  std::optional<Answer> await(const Ask& ask);
  Outcome conclude(std::optional<Step> step);
  MessageOutcome conclude(Message& message, std::optional<MessageStep> step);
  Decider decider(FlowKind kind, StreamInfo& info) const;
  bool is_host_granted();
  template <class Ask>
  auto deferring(Deferring which, StreamInfo& info, const Ask& ask);
  Step authorize_and_review();
  Step commit_and_review();
  MessageStep authorize_and_review(Message& message);
  Step review(bool is_final);
  Step limit_reading(NeedBody need, Duration timeout);
  void uphold_denial();
  void note_denied() const;
  std::optional<Refusal> reevaluate();
  std::optional<Refusal> check_revoked() const;
  Chain& latest_chain();

  std::shared_ptr<const ConnectionAdmission> admission_;
  CallParts parts_;
  Phase phase_ = Phase::authorizing;
  std::optional<Refusal> refusal_;            // It is final: no phase goes on after it.
  const Destination* destination_ = nullptr;  // Of the latest attempt.
  std::optional<Chain> chain_;
  std::optional<Destination> granted_;  // The admitted host, at the addresses of the call's grant.
  std::unique_ptr<Reevaluation> reevaluation_;
  std::unique_ptr<Review> review_;
  std::unique_ptr<Refusal> held_;  // While the review waits: what it would refuse with.
  TimePoint read_deadline_ = TimePoint::max();
  Prospect prospect_ = Prospect::none;
  bool is_client_slow_ = false;
  bool was_refused_unread_ = false;
  std::optional<PendingMessage> message_;
  std::optional<PendingWait> wait_;  // Last, so that it ends before the filter that asked for it.
};

}  // namespace postern
