// http://policy.local, OpenShell's API with which an agent reads its policy and its denials, and
// proposes a rule. A proposal is a question, and nothing here can answer one.
#include <algorithm>
#include <ctime>

#include <boost/json/value.hpp>
#include <fmt/chrono.h>

#include "base/text.hpp"
#include "config/credential.hpp"
#include "config/load_policy.hpp"
#include "filters/approvals/question.hpp"
#include "filters/approvals/state.hpp"
#include "filters/connection_admission.hpp"
#include "filters/policy_local/policy_text.hpp"
#include "filters/policy_local/proposal.hpp"
#include "filters/policy_local/under_ceilings.hpp"
#include "filters/refusal_reply.hpp"
#include "filters/whole_body.hpp"

namespace postern {
namespace policy_local {
namespace {

using approvals::Answer;
using approvals::Question;
using boost::json::object;

constexpr std::string_view own_host = "policy.local";
constexpr std::string_view proposals_path = "/v1/proposals";
constexpr NeedBody proposal_body{std::size_t{64} << 10, "a proposal"};

Reply error_reply(int status, std::string_view error, std::string_view detail) {
  return json_reply(status, object{{"error", error}, {"detail", printable(detail)}});
}

std::uint64_t number_in(const Call& call, std::string_view name, std::uint64_t usual,
                        std::uint64_t most) {
  for (const QueryParameter& parameter : call.target.query) {
    if (parameter.name == name)
      return std::clamp<std::uint64_t>(parse_unsigned(parameter.value).value_or(usual), 1, most);
  }
  return usual;
}

Reply denials_reply(const Call& call, const Approvals& store) {
  std::vector<std::string> lines = store.denials_of(call.caller.source);
  lines.resize(std::min<std::size_t>(lines.size(), number_in(call, "last", 10, 100)));
  boost::json::array denials;
  for (const std::string& line : lines) denials.emplace_back(line);
  object members{{"log_available", true}};
  members["denials"] = std::move(denials);
  return json_reply(200, members);
}

// Nothing unless it is one of the workload's proposals.
std::optional<object> status_of_proposal(const Approvals& store, const std::string& id) {
  object members{{"chunk_id", id}, {"status", "pending"}};
  if (const auto asked = store.question(id); asked && asked->is_proposal) return members;
  const auto answer = store.answer(id);
  if (!answer || !answer->about.is_proposal) return std::nullopt;
  if (answer->kind == Answer::Kind::denied) {
    members["status"] = "rejected";
    members["rejection_reason"] = answer->reason;
    members["validation_result"] = "";
  } else {
    members["status"] = "approved";
    members["policy_reloaded"] = true;
  }
  return members;
}

Question question_for(const Call& call, const std::string& intent,
                      std::vector<approvals::Scope> scopes) {
  const approvals::Scope& first = scopes.front();
  Question question{.binary = call.caller.binary,
                    .ancestors = call.caller.ancestors,
                    .host = first.host,
                    .port = first.port,
                    .method = first.method,
                    .path = first.path,
                    .protocol = "rest",
                    .message = intent,
                    .is_proposal = true,
                    .topics = {approvals::topic_of(Denial::Kind::entry),
                               approvals::topic_of(Denial::Kind::rule)}};
  for (const auto& grant : call.workload.credentials) {
    const auto is_bound = [&](const approvals::Scope& scope) {
      const Authority place{scope.host, scope.port};
      const auto binds = [&](const Endpoint* one) { return is_bound_by(*one, grant); };
      return std::ranges::any_of(grant.second->bindings,
                                 [&](const Binding& one) { return one.fits(place); }) ||
             std::ranges::any_of(call.workload.policy->index().find(scope.host), binds);
    };
    if (std::ranges::any_of(scopes, is_bound)) question.credentials.push_back(grant.first);
  }
  question.scopes = std::move(scopes);
  approvals::complete(call, question);
  return question;
}

Reply propose(const Call& call, Approvals& store, Proposal proposal) {
  boost::json::array accepted;
  boost::json::array reasons;
  for (auto& rule : proposal.rules) {
    if (!rule) {
      reasons.emplace_back(rule.error());
      continue;
    }
    const Question question = question_for(call, proposal.intent, std::move(*rule));
    std::optional<Approvals::Asked> asked;
    while (!asked)
      asked =
          store.ask(question, false, store.version(), approval_settings(call.snapshot.settings));
    if (asked->denial) {
      reasons.emplace_back("a person has rejected this rule: " + asked->denial->reason);
    } else if (asked->id.empty()) {
      reasons.emplace_back("too many questions are open");
    } else {
      accepted.emplace_back(asked->id);
    }
  }
  object members{{"status", "submitted"},
                 {"accepted_chunks", accepted.size()},
                 {"rejected_chunks", reasons.size()}};
  members["accepted_chunk_ids"] = std::move(accepted);
  members["rejection_reasons"] = std::move(reasons);
  return json_reply(202, members);
}

class PolicyLocal final : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    const std::string& path = call.target.path;
    if (!approval_settings(call.snapshot.settings).is_on)
      return error_reply(404, "feature_disabled", "the configuration has `approvals: off`");
    if (call.request.method == "POST" && path == proposals_path) return read(call);
    const bool reads = call.request.method == "GET";
    if (reads && path == "/v1/policy/current") {
      return json_reply(
          200, object{{"format", "yaml"}, {"policy_yaml", policy_text(*call.workload.policy)}});
    }
    if (reads && path == "/v1/denials")
      return call.state == nullptr ? Step(Continue{})
                                   : denials_reply(call, *call.state->parts.approvals);
    if (reads && path.starts_with(fmt::format("{}/", proposals_path))) {
      const auto [id, rest] = cut(std::string_view(path).substr(proposals_path.size() + 1), '/');
      id_ = id;
      waits_ = rest == "wait";
      if (waits_ || rest.empty()) return Continue{};
    }
    return error_reply(404, "not_found",
                       "there are GET /v1/policy/current, GET /v1/denials, POST /v1/proposals, "
                       "GET /v1/proposals/ID and GET /v1/proposals/ID/wait");
  }

  Step read(const Call& call) {
    WholeBody body;
    if (Step step = body.read(call, proposal_body); !continues(step)) return step;
    auto proposal = read_proposal(body.text(), call.caller.binary);
    if (!proposal) return error_reply(400, "invalid_proposal", proposal.error().message);
    keep_under_ceilings(*proposal, call.workload);
    proposal_ = std::move(*proposal);
    return Continue{};
  }

  CommitStep commit(const Call& call) override {
    Approvals& store = *call.state->parts.approvals;
    if (proposal_) return propose(call, store, std::move(*proposal_));
    const std::uint64_t version = store.version();
    auto status = status_of_proposal(store, id_);
    if (!status) return error_reply(404, "chunk_not_found", "there is no such proposal");
    if (!waits_ || (*status)["status"] != "pending") return json_reply(200, *status);
    if (!until_)
      until_ = approvals::now() + std::chrono::seconds(number_in(call, "timeout", 60, 300));
    const Duration left = *until_ - approvals::now();
    if (left <= Duration()) {
      (*status)["timed_out"] = true;
      return json_reply(200, *status);
    }
    auto woken = store.wait(id_, *until_, false, version);
    if (!woken) return Refusal{Reason::overloaded, "too many requests are waiting for answers"};
    // The store ends the wait on time, so that the reply can be a status.
    return Wait{std::move(woken),
                left + std::chrono::seconds(10),
                {Reason::overloaded, "the wait for the answer did not end in time"}};
  }

  std::optional<Proposal> proposal_;
  std::string id_;
  bool waits_ = false;
  std::optional<approvals::Time> until_;
};

class LocalFactory final : public FilterFactory {
  bool has_part(const Context& context) const override { return context.served_by == this; }

  std::shared_ptr<const Policy> gate(const Snapshot& /*snapshot*/) const override {
    static const auto everybody = [] {
      Diagnostics diagnostics;
      return parse_policy(R"(network_policies: {policy.local: {binaries: ["/**"], endpoints: [
          {host: policy.local, ports: [80, 443], protocol: rest, access: full}]}})",
                          diagnostics);
    }();
    return everybody;
  }

  bool serves(const Snapshot& /*snapshot*/, const Authority& authority,
              const Request* /*request*/) const override {
    return authority.host == own_host;
  }

  std::unique_ptr<Filter> make(const Call& /*call*/) const override {
    return std::make_unique<PolicyLocal>();
  }

  // The message is left out, since it can name the policy's file.
  void on_denied(const ConnectionAdmission& admission, const Request& request,
                 const StreamInfo& info) const override {
    if (admission.state == nullptr || admission.state->parts.approvals == nullptr ||
        !info.refusal())
      return;
    const std::string_view target = request.target;
    const auto url = target.starts_with('/') ? std::nullopt : Url::parse(target);
    const std::string_view sent = url                       ? std::string_view(url->target)
                                  : target.starts_with('/') ? target
                                                            : "";
    const Refusal& refusal = *info.refusal();
    const std::string line = fmt::format(
        "{:%FT%T}Z DENIED {:.200} {:.20} {}{:.300} reason={}{}{:.200}{}{}",
        fmt::gmtime(std::time(nullptr)),
        admission.caller.binary.empty() ? "-" : admission.caller.binary, request.method,
        admission.destination.authority.text(),
        info.path.empty() ? sent.substr(0, sent.find_first_of("?#")) : std::string_view(info.path),
        name_of(refusal.reason), info.operation.empty() ? "" : " operation=", info.operation,
        refusal.approval.empty() ? "" : " approval=", refusal.approval);
    admission.state->parts.approvals->note_denial(admission.caller.source, printable(line));
  }
};

}  // namespace
}  // namespace policy_local

const FilterFactory& policy_local_filter() {
  static const policy_local::LocalFactory factory;
  return factory;
}

}  // namespace postern
