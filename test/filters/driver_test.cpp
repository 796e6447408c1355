// The filter contract, with filters, a clock and reloads that the test works by hand.
#include "filters/driver.hpp"

#include <map>

#include <gtest/gtest.h>

#include "advisor/offline.hpp"
#include "config/load_policy.hpp"
#include "filters/enforce.hpp"
#include "filters/tunnel.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

enum class Phase : std::uint8_t {
  none,
  authorize,
  commit,
  prepare,
  response,
  message,
  prepare_message
};

struct Script {
  Phase waits_in = Phase::none;
  bool rewrites = false;
  bool is_denied = false;     // By the workload's state.
  bool is_forbidden = false;  // By a deny rule.
  bool denies_bodies = false;
  bool is_granted = false;
  std::vector<Future<Done>> futures;
  std::map<Phase, int> passed;
  std::vector<std::string> response_order;
};
Script script;
const Rule deny_rule;

class Waiting final : public Filter {
  template <class Answer>
  Answer step(Phase phase) {
    if (script.waits_in == phase) {
      if (!future_) future_ = script.futures.emplace_back(make_future<Done>());
      if (!future_->is_done()) return Wait{future_, 10s, {Reason::overloaded, "late"}};
      future_.reset();
    }
    ++script.passed[phase];
    return Continue{};
  }

  AuthorizeStep authorize(const Call& call) override {
    if (script.is_forbidden) return enforce(call, {Verdict::Kind::denied, nullptr, &deny_rule});
    if (script.is_denied || (script.denies_bodies && !call.body.bytes.empty()))
      return enforce(call, {});
    return step<AuthorizeStep>(Phase::authorize);
  }
  CommitStep commit(const Call& /*call*/) override { return step<CommitStep>(Phase::commit); }
  Step prepare(const Call& /*call*/, Attempt& /*attempt*/) override {
    return step<Step>(Phase::prepare);
  }
  ResponseStep on_response(const Call& /*call*/, Attempt& /*attempt*/, Response& /*response*/,
                           BodyPipe& /*body*/) override {
    script.response_order.emplace_back("usual");
    return step<ResponseStep>(Phase::response);
  }
  MessageStep authorize_message(const Call& call, Message& message) override {
    if (call.workload.name == "mute") return Close{{Reason::no_rule_matched, message.text}};
    return step<MessageStep>(Phase::message);
  }
  MessageStep prepare_message(const Call& /*call*/, Message& /*message*/) override {
    return step<MessageStep>(Phase::prepare_message);
  }

  Future<Done> future_;
};

// It stands last, and sees responses first.
class Rewriting final : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    return script.rewrites ? AuthorizeStep(Rewrite{call.request, "clean"}) : Continue{};
  }
  ResponseStep on_response(const Call& /*call*/, Attempt& /*attempt*/, Response& /*response*/,
                           BodyPipe& /*body*/) override {
    script.response_order.emplace_back("masking");
    return Continue{};
  }
};

template <class Made, ResponseStage Stage>
struct Factory final : FilterFactory {
  std::unique_ptr<Filter> make(const Call& /*call*/) const override {
    return std::make_unique<Made>();
  }
  ResponseStage response_stage() const override { return Stage; }
  bool waives(const RefusedFlow& flow) const override { return flow.admission.workload->learn; }
  Step normalise(CallDraft draft) const override {
    draft.target.path = draft.call.info.path = draft.request.target = "/normalised";
    return Continue{};
  }
  std::optional<RequestGrant> grants(const RefusedFlow& flow) const override {
    if (!script.is_granted || flow.call->target.path != "/normalised") return std::nullopt;
    return RequestGrant{this};
  }
};
const Factory<Waiting, ResponseStage::after_masking> waiting;
const Factory<Rewriting, ResponseStage::masking> rewriting;
const std::array<const FilterFactory*, 2> factories{&waiting, &rewriting};

struct ManualExchange final : NoExchange {
  std::chrono::steady_clock::time_point time;
  int wakes = 0;
  std::function<void()> finish_computing;

  std::chrono::steady_clock::time_point now() const override { return time; }
  std::function<void()> waker() override {
    return [this] { ++wakes; };
  }
  Future<Done> compute(std::function<void()> work, std::size_t /*bytes*/) override {
    auto done = make_future<Done>();
    finish_computing = [work = std::move(work), done] {
      work();
      done->set({});
    };
    return done;
  }
};

struct NoBody final : Body {
  Result<Piece> take() override { return Piece::end(); }
};

enum class Got : std::uint8_t { allowed, undecided, refused };

template <class AnyOutcome>
Got got(const AnyOutcome& outcome) {
  return std::holds_alternative<Allowed>(outcome)     ? Got::allowed
         : std::holds_alternative<Undecided>(outcome) ? Got::undecided
                                                      : Got::refused;
}

class Contract : public testing::TestWithParam<Phase> {
 protected:
  Contract() {
    script = {};
    start(admit("example.test"));
  }

  std::shared_ptr<const ConnectionAdmission> admit(const std::string& host,
                                                   WorkloadSettings settings = {}) {
    Diagnostics diagnostics;
    auto snapshot = std::make_shared<Snapshot>();
    snapshot->workloads.push_back(
        {std::move(settings),
         parse_policy("network_policies: {a: {binaries: [/**], endpoints: [{port: 443, host: " +
                          host + "}]}}",
                      diagnostics)});
    return std::make_shared<const ConnectionAdmission>(
        Applicant{snapshot, &snapshot->workloads.front(), &state, {}, factories},
        Authority{"example.test", 443}, true, &request);
  }

  void start(std::shared_ptr<const ConnectionAdmission> admission) {
    info = {};
    driver.emplace(std::move(admission), CallParts{request, body, info, services, exchange});
  }

  void start_with_costly_body() {
    body.bytes.assign(max_cheap_bytes + 1, ' ');
    info = {};
    driver.emplace(admit("example.test"),
                   CallParts{request, body, info, services, exchange, 0, FlowKind::request, true});
    ASSERT_EQ(advance(), Got::undecided);
  }

  // Goes on from where it last stopped, as the server does, until a message has been sent.
  Got advance() {
    if (const Got result = got(driver->commit()); result != Got::allowed) return result;
    if (!attempt) attempt.emplace(driver->make_attempt(no_body, 0));
    const std::array<std::function<Got()>, 3> steps{
        [&] { return got(driver->prepare(*attempt)); },
        [&] { return got(driver->on_response(*attempt, response, response_body)); },
        [&] { return got(driver->call()->messages.submit(message)); }};
    for (; steps_done < steps.size(); ++steps_done) {
      if (const Got result = steps[steps_done](); result != Got::allowed) return result;
    }
    return Got::allowed;
  }

  Future<Done> begin_to_wait() {
    script.waits_in = GetParam();
    EXPECT_EQ(advance(), Got::undecided);
    return script.futures.at(0);
  }

  static bool is_of_a_message() { return GetParam() >= Phase::message; }

  int narrowings = 0;
  WorkloadState state{"test", {}, [this] { ++narrowings; }};
  Request request{{}, "POST", "/", "example.test"};
  BufferedBody body{"as sent", true};
  StreamInfo info;
  Services services;
  ManualExchange exchange;
  std::optional<Driver> driver;
  NoBody no_body;
  std::optional<Attempt> attempt;
  Response response;
  BodyPipe response_body{no_body};
  Message message{.text = "hello"};
  std::size_t steps_done = 0;
};

TEST_P(Contract, AWaitHoldsEverythingBackUntilItsResultComes) {
  const auto future = begin_to_wait();
  EXPECT_EQ(driver->deadline(), exchange.time + 10s);
  exchange.time += 10s - 1ms;
  EXPECT_EQ(advance(), Got::undecided);
  EXPECT_EQ(script.passed.size(), static_cast<std::size_t>(GetParam()) - 1);
  EXPECT_EQ(exchange.wakes, 0);

  future->set({});
  EXPECT_EQ(exchange.wakes, 1);
  EXPECT_EQ(advance(), Got::allowed);
  EXPECT_EQ(script.passed.size(), 6);
  for (const auto& [phase, times] : script.passed) EXPECT_EQ(times, 1);
  EXPECT_FALSE(future->cancellation().stop_requested());
  EXPECT_EQ(driver->deadline(), Driver::TimePoint::max());
}

TEST_P(Contract, AtItsDeadlineAWaitIsARefusal) {
  const auto future = begin_to_wait();
  exchange.time += 10s;
  EXPECT_EQ(advance(), Got::refused);
  EXPECT_TRUE(future->cancellation().stop_requested());
  EXPECT_EQ((is_of_a_message() ? message.info : info).refusal().value().message, "late");

  future->set({});
  EXPECT_EQ(exchange.wakes, 0);
  if (!is_of_a_message()) EXPECT_EQ(advance(), Got::refused);
  EXPECT_EQ(script.passed[GetParam()], 0);
}

TEST_P(Contract, AClientThatLeavesCancelsTheWait) {
  const auto future = begin_to_wait();
  attempt.reset();
  driver.reset();
  EXPECT_TRUE(future->cancellation().stop_requested());
  future->set({});
  EXPECT_EQ(exchange.wakes, 0);
  EXPECT_EQ(script.passed[GetParam()], 0);
  if (GetParam() == Phase::authorize) EXPECT_EQ(info.decision(), Decision::deny);
}

TEST_P(Contract, AReloadThatRevokesTheFlowCancelsTheWait) {
  const auto future = begin_to_wait();
  driver->reauthorize(admit("other.test"));
  EXPECT_TRUE(future->cancellation().stop_requested());
  future->set({});
  EXPECT_EQ(advance(), Got::refused);
  EXPECT_EQ(info.refusal().value().reason, Reason::host_not_allowed);
  EXPECT_EQ(script.passed[GetParam()], 0);
}

TEST_P(Contract, AReloadThatStillAllowsTheFlowDecidesNothing) {
  begin_to_wait();
  EXPECT_FALSE(driver->reauthorize(admit("example.test")));
  EXPECT_EQ(advance(), Got::undecided);
  // What is pure is asked anew, under the new rules. What has effects is not.
  const bool is_pure = GetParam() == Phase::authorize || GetParam() == Phase::message;
  EXPECT_EQ(script.futures.size(), is_pure ? 2 : 1);
  script.futures.back()->set({});
  EXPECT_EQ(advance(), Got::allowed);
  EXPECT_EQ(script.passed[Phase::commit], 1);
  EXPECT_EQ(script.passed[Phase::prepare_message], 1);
}

INSTANTIATE_TEST_SUITE_P(EachPhase, Contract,
                         testing::Values(Phase::authorize, Phase::commit, Phase::prepare,
                                         Phase::response, Phase::message, Phase::prepare_message));

using Flow = Contract;

TEST_F(Flow, ThatCannotBeAuthorizedAgainAtOnceIsRevoked) {
  ASSERT_EQ(advance(), Got::allowed);
  script.waits_in = Phase::authorize;
  EXPECT_TRUE(driver->reauthorize(admit("example.test")));
  EXPECT_TRUE(script.futures.at(0)->cancellation().stop_requested());
  EXPECT_EQ(info.decision(), Decision::deny);
  Message next{.text = "again"};
  EXPECT_EQ(got(driver->call()->messages.submit(next)), Got::refused);
}

TEST_F(Flow, TakesNoAnswerFromOffTheWorkerThatAReloadHasOutdated) {
  start_with_costly_body();
  const auto newer = admit("other.test");
  EXPECT_FALSE(driver->reauthorize(newer));
  exchange.finish_computing();
  EXPECT_EQ(script.passed[Phase::authorize], 1);
  EXPECT_EQ(advance(), Got::undecided);
  driver->reauthorize(newer);
  EXPECT_EQ(advance(), Got::refused);
  EXPECT_EQ(info.refusal().value().reason, Reason::host_not_allowed);
}

TEST_F(Flow, IsNotSentWhileItsCostlyBodyIsJudgedAgain) {
  start_with_costly_body();
  exchange.finish_computing();
  ASSERT_EQ(got(driver->commit()), Got::allowed);
  script.denies_bodies = true;
  EXPECT_FALSE(driver->reauthorize(admit("example.test")));
  EXPECT_EQ(advance(), Got::undecided);
  exchange.finish_computing();
  EXPECT_EQ(driver->conclude_reevaluation().value().reason, Reason::no_rule_matched);
  EXPECT_EQ(advance(), Got::refused);
  EXPECT_EQ(script.passed[Phase::prepare], 0);
}

TEST_F(Flow, CommitsOnceAcrossARewriteARetryAndAReload) {
  script.rewrites = true;
  ASSERT_EQ(advance(), Got::allowed);
  EXPECT_EQ(body.bytes, "clean");
  EXPECT_EQ(request.content_length, 5);
  EXPECT_EQ(script.passed[Phase::authorize], 2);

  EXPECT_FALSE(driver->reauthorize(admit("example.test")));
  attempt.reset();
  steps_done = 0;
  ASSERT_EQ(advance(), Got::allowed);
  EXPECT_EQ(script.passed[Phase::authorize], 4);
  EXPECT_EQ(script.passed[Phase::prepare], 2);
  EXPECT_EQ(script.passed[Phase::commit], 1);
}

TEST_F(Flow, IsNeitherCommittedByAuthorizingNorSentBeforeThat) {
  EXPECT_EQ(got(driver->authorize()), Got::allowed);
  EXPECT_EQ(script.passed[Phase::commit], 0);
  EXPECT_THROW(driver->make_attempt(no_body, 0), std::logic_error);
}

TEST_F(Flow, ShowsAResponseToMaskingFirst) {
  ASSERT_EQ(advance(), Got::allowed);
  EXPECT_EQ(script.response_order, (std::vector<std::string>{"masking", "usual"}));
}

TEST_F(Flow, DropsAMessageThatAReloadForbidsWhileItIsBeingPrepared) {
  script.waits_in = Phase::prepare_message;
  ASSERT_EQ(advance(), Got::undecided);
  EXPECT_FALSE(driver->reauthorize(admit("example.test", {.name = "mute"})));
  script.futures.at(0)->set({});
  EXPECT_EQ(advance(), Got::refused);
  EXPECT_EQ(message.info.refusal().value().message, "hello");
}

TEST_F(Flow, IsAuthorizedAgainWhenItsWorkloadsStateNarrows) {
  ASSERT_EQ(advance(), Got::allowed);
  const auto snapshot = driver->admission().snapshot;
  EXPECT_TRUE(driver->latest_admission().is_current(snapshot));
  script.is_denied = true;
  state.narrow();
  EXPECT_EQ(narrowings, 1);
  EXPECT_FALSE(driver->latest_admission().is_current(snapshot));
  EXPECT_EQ(driver->reauthorize(admit("example.test")).value().reason, Reason::no_rule_matched);
}

TEST_F(Flow, HasADenialOfItsHostOrOfItsRequestWaivedAtOnePoint) {
  for (const bool is_of_host : {true, false}) {
    script.is_denied = !is_of_host;
    const auto admission = admit(is_of_host ? "other.test" : "example.test", {.learn = true});
    start(admission);
    EXPECT_EQ(got(driver->commit()), Got::allowed);
    EXPECT_EQ(info.decision(), Decision::audit);
    EXPECT_EQ(authorize_tunnel(admission).decision(),
              is_of_host ? Decision::audit : Decision::allow);
  }
}

TEST_F(Flow, IsAllowedByAGrantAtPublicAddressesOnly) {
  script.is_granted = true;
  for (const bool is_of_host : {true, false}) {
    script.is_denied = !is_of_host;
    start(admit(is_of_host ? "other.test" : "example.test", {.learn = true}));
    ASSERT_EQ(got(driver->commit()), Got::allowed);
    EXPECT_EQ(info.decision(), Decision::allow);
    EXPECT_FALSE(info.refusal());
    EXPECT_EQ(driver->make_attempt(no_body, 0).destination().addresses, AddressRule{});
  }
  EXPECT_EQ(authorize_tunnel(admit("other.test")).decision(), Decision::deny);
}

TEST_F(Flow, ThatTheRulesAllowTakesNoGrant) {
  script.is_granted = true;
  ASSERT_EQ(advance(), Got::allowed);
  EXPECT_FALSE(info.grant());
  EXPECT_TRUE(attempt->destination().addresses.value().allow_private);
  EXPECT_TRUE(driver->reauthorize(admit("other.test")));
}

TEST_F(Flow, HasNoDenyRuleLiftedByAGrant) {
  script.is_granted = script.is_forbidden = true;
  for (const char* host : {"other.test", "example.test"}) {
    start(admit(host));
    EXPECT_EQ(got(driver->commit()), Got::refused);
    EXPECT_EQ(info.refusal().value().reason, Reason::deny_rule_matched);
  }
}

TEST_F(Flow, EndsWithItsGrant) {
  script.is_granted = true;
  start(admit("other.test"));
  ASSERT_EQ(advance(), Got::allowed);
  EXPECT_FALSE(driver->reauthorize(admit("other.test")));
  script.is_granted = false;
  EXPECT_EQ(driver->reauthorize(admit("other.test")).value().reason, Reason::host_not_allowed);
}

TEST_F(Flow, ToAHostThatNothingGrantsIsRefusedAsItWasSent) {
  start(admit("other.test"));
  EXPECT_EQ(advance(), Got::refused);
  EXPECT_EQ(request.target, "/");
  EXPECT_EQ(info.path, "");
  EXPECT_EQ(driver->call(), nullptr);
}

}  // namespace
}  // namespace postern
