// One model call. judging.cpp decides whether and where it may go, and forwarding.cpp sends it.
#pragma once

#include <map>

#include "filters/inference/failover.hpp"
#include "filters/inference/models.hpp"
#include "filters/inference/open_routes.hpp"
#include "filters/inference/rewrite.hpp"
#include "filters/inference/token_reservation.hpp"
#include "filters/whole_body.hpp"

namespace postern::inference {

inline Refusal not_allowed(std::string message) {
  return {Reason::inference_not_allowed, std::move(message)};
}

// A response is kept by one backend, and a route's name alone does not say which.
std::string identity_of(const Route& route);
// The workload's own, or else that of `inference`. Null for none.
const Budget* budget_of(const Call& call);

class Inference final : public Filter {
 public:
  explicit Inference(const InferenceSettings& settings) : settings_(settings) {}

 private:
  AuthorizeStep authorize(const Call& call) override;
  void describe(const Call& call, ParsedOperation& operation) const override;
  CommitStep commit(const Call& call) override;
  Step prepare(const Call& call, Attempt& attempt) override;
  void on_failure(const Call& call, const Attempt& attempt, const Refusal& failure) override;
  ResponseStep on_response(const Call& call, Attempt& attempt, Response& response,
                           BodyPipe& body) override;
  std::optional<Reply> format_error(const Call& call, const Refusal& refusal) override;

  AuthorizeStep authorize_discovery(const Call& call);
  AuthorizeStep authorize_call(const Call& call);
  AuthorizeStep authorize_stored_response(const Call& call);
  std::optional<Refusal> judge_prompt(const Call& call) const;
  std::optional<Refusal> read_call(const Call& call, std::string_view body, const ToolRules& tools);
  bool defer_tools(const Call& call, std::string_view body, const Refusal& refusal);
  std::optional<Refusal> choose_routes(const ToolRules& tools);
  bool keep_route_of(const Call& call, std::string_view response_id);
  AuthorizeStep reroute(const Call& call);
  void note_route(const Call& call, const Route& route) const;
  Step reserve_budget(const Call& call);
  Refusal refusal_for(const Call& call, const Budgets::Shortage& shortage);
  Step plan_body(const Call& call, const Route& route, const WholeBody* read);
  void meter(const Call& call, const Route& route, Response& response, BodyPipe& body);
  Step add_route_key(const Call& call, Attempt& attempt, const Route& route);
  NeedBody need_body() const { return {settings_.max_body_bytes, "inference.max_body_bytes"}; }
  bool lists_models() const { return operation_->lists_models(); }

  const InferenceSettings& settings_;
  std::optional<Operation> operation_;
  std::optional<OpenRoutes> open_;
  Prompt prompt_;
  std::string model_;  // As it was requested.
  Routes granted_;
  Routes chosen_;
  std::vector<Destination> destinations_;  // One for each of those.
  // What a route gets of the body.
  struct BodyPlan {
    Splices splices;
    std::string sha256;  // For a signature.
  };
  std::map<const Route*, BodyPlan> plans_;
  TryInOrder order_;
  std::optional<TokenReservation> tokens_;
  // For the reply to a refusal.
  std::optional<int> status_;
  std::optional<Duration> retry_after_;
  bool is_worth_retrying_ = false;
};

}  // namespace postern::inference
