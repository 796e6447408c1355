// The approvals screen: a person's answers, through the library that `allow` and `deny` use.
#include <algorithm>
#include <ranges>
#include <stdexcept>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "advisor/authority/format.hpp"
#include "base/text.hpp"
#include "console/screens/json.hpp"
#include "console/screens/order.hpp"
#include "console/screens/routes.hpp"
#include "filters/approvals/wording.hpp"
#include "proxy/approvals/always.hpp"
#include "proxy/approvals/url_scopes.hpp"
#include "proxy/approvals/ways.hpp"

namespace postern::console {
namespace {

using approvals::Allowance;
using approvals::Life;
using approvals::Question;

constexpr std::uint64_t max_grant_seconds = std::uint64_t{30} * 24 * 3600;

approvals::Client client_for(const std::filesystem::path& state_dir, const std::string& project,
                             const std::string& workload, std::vector<std::string> policy_files) {
  return approvals::Client({.state_dir = state_dir,
                            .project = project,
                            .control_dir = project.empty() ? state_dir : "",
                            .workload = project.empty() ? workload : "",
                            .policy_files = std::move(policy_files)});
}

approvals::Client client_for(const Posted& posted) {
  const Question& about = posted.about;
  return client_for(posted.state_dir, about.project, about.workload, about.policy_files);
}

Allowance lasting_as_asked(const Parameters& parameters) {
  const std::string life = parameters.required("life");
  if (life != "once" && life != "for" && life != "always")
    throw HttpError(400, "'life' is once, for or always");
  const auto seconds = parameters.number("seconds", 3600, max_grant_seconds);
  if (seconds == 0) throw HttpError(400, "'seconds' must be more than 0");
  return {.life = life == "once"  ? Life::once
                  : life == "for" ? Life::timed
                                  : Life::always,
          .duration = std::chrono::seconds(seconds)};
}

// Every path of the host, to read and with the method that was asked for, for the same program.
void widen(const Question& question, Allowance& allowance) {
  if (approvals::usual_answer_to(question) == approvals::Answer::Kind::once ||
      question.method == approvals::tunnel_method || question.protocol == "inference" ||
      !question.operations.empty() || question.is_proposal)
    throw std::runtime_error("only a question about a plain request can be widened to its host");
  allowance.target = "https://" + Authority{question.host, question.port}.text();
  allowance.methods = {"GET", question.method};
  allowance.binary = question.binary;
}

// That of a run that is at work, or else of the last.
std::shared_ptr<const Snapshot> snapshot_behind(Context& context, const Posted& posted) {
  context.inventory.refresh();  // A run may ask in the instant that it starts.
  auto instances = context.inventory.instances();
  std::erase_if(instances, [&](const Instance& one) {
    return one.state_dir != posted.state_dir || one.project != posted.about.project ||
           one.flags.empty();
  });
  if (instances.empty()) throw std::runtime_error("its policy is not known");
  move_to_front(instances, [](const Instance& one) { return !one.is_running; });
  return context.snapshots.of(instances.back());
}

boost::json::object receipt_of(Context& context, const approvals::Receipt& receipt) {
  context.board.forget();
  return {{"text", receipt.text}};
}

}  // namespace

boost::json::object list_approvals(Context& context, const Parameters& parameters) {
  return context.board.list(parameters);
}

boost::json::object preview_answer(Context& context, const Parameters& parameters) {
  const Posted posted = context.board.find(parameters.required("key"), true);
  Question question = posted.about;
  if (parameters.is_true("widen")) {
    Allowance wider;
    widen(question, wider);
    question = {.policy_files = question.policy_files,
                .scopes = approvals::scopes_for(wider.target, wider.methods, wider.binary)};
  }
  boost::json::object answer;
  answer["opens"] = json_list(approvals::opened_by(question));
  try {
    const auto snapshot = snapshot_behind(context, posted);
    const Workload& workload = workload_named(*snapshot, posted.about.workload);
    boost::json::array ways;
    for (const auto& way : approvals::ways_opened_by(question, snapshot, workload)) {
      boost::json::object one = authority::to_json(way, posted.about.workload);
      one["why"] = authority::describe(way.cause);
      ways.emplace_back(std::move(one));
    }
    answer["ways"] = std::move(ways);
    if (!question.policy_files.empty()) answer["rule"] = approvals::RuleWriter().rule_for(question);
  } catch (const std::runtime_error& error) {
    answer["why_no_rule"] = error.what();
  }
  return answer;
}

boost::json::object allow_question(Context& context, const Parameters& parameters) {
  Allowance allowance = lasting_as_asked(parameters);
  const Posted posted = context.board.find(parameters.required("key"), true);
  allowance.target = posted.id;
  if (parameters.is_true("widen")) widen(posted.about, allowance);
  return receipt_of(context, client_for(posted).allow(allowance));
}

boost::json::object allow_request(Context& context, const Parameters& parameters) {
  Allowance allowance = lasting_as_asked(parameters);
  const Instance instance = context.inventory.find(parameters.required("instance"));
  const std::string path = parameters.required("path");
  const auto host = canonical_host(parameters.required("host"));
  const auto port = static_cast<std::uint16_t>(parameters.number("port", 443, UINT16_MAX));
  // The workload chose the path, and a star in a URL would allow more than that request.
  if (!host || !path.starts_with('/') || path.find_first_of("*?#") != path.npos ||
      contains(path, "[CREDENTIAL]"))
    throw std::runtime_error(
        "no URL names only this request; answer its question when it is tried again");
  allowance.target = "https://" + Authority{*host, port}.text() + path;
  allowance.methods = {parameters.required("method")};
  allowance.binary = parameters.text("binary");
  std::vector<std::string> policy;
  if (!instance.is_server) {
    for (const auto& file : context.snapshots.of(instance)->settings.policy) policy.push_back(file);
  }
  const auto client =
      client_for(instance.state_dir, instance.project, parameters.text("workload"), policy);
  return receipt_of(context, client.allow(allowance));
}

boost::json::object deny_question(Context& context, const Parameters& parameters) {
  const Posted posted = context.board.find(parameters.required("key"), true);
  return receipt_of(context, client_for(posted).deny(posted.id, parameters.text("reason")));
}

boost::json::object revoke_grant(Context& context, const Parameters& parameters) {
  const Posted posted = context.board.find(parameters.required("key"), false);
  return receipt_of(context, client_for(posted).deny(posted.id, ""));
}

}  // namespace postern::console
