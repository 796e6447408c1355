#include "proxy/approvals/client.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/approvals/wording.hpp"
#include "policy/address_rule.hpp"
#include "proxy/approvals/always.hpp"
#include "proxy/approvals/url_scopes.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/state/approval_folder.hpp"
#include "proxy/state/workload_states.hpp"
#include "sandbox/project/project.hpp"

namespace postern::approvals {
namespace {

using Kind = Answer::Kind;
using Sources = std::vector<Source>;

template <class T>
T read_reply(const std::string& line) {
  auto reply = from_json<T>(line);
  if (!reply) throw std::runtime_error("the command and the server are of different versions");
  return std::move(*reply);
}

// Two runs of one project have the same ones.
std::vector<Listed> list_all(const Sources& sources, RuleWriter* rules) {
  std::map<std::string, Question> questions;
  std::vector<Listed> grants;
  std::set<std::string> granted;
  for (const Source& source : sources) {
    for (const Question& question : source.listing.questions) {
      Question& known = questions.try_emplace(question.id, question).first->second;
      known.count = std::max(known.count, question.count);
      known.held_until = std::max(known.held_until, question.held_until);
    }
    for (const Answer& grant : source.listing.grants) {
      if (!grant.is_spent && granted.insert(grant.id).second) grants.push_back(view_of(grant));
    }
  }
  std::vector<Listed> all;
  for (const auto& [id, question] : questions) {
    try {
      all.push_back(view_of(question, rules != nullptr ? rules->rule_for(question) : "", ""));
    } catch (const std::runtime_error& error) {
      all.push_back(view_of(question, "", error.what()));
    }
  }
  std::ranges::sort(all, {}, [](const Listed& one) { return one.about.first; });
  std::ranges::sort(grants, {}, &Listed::expires);
  std::ranges::move(grants, std::back_inserter(all));
  return all;
}

template <class Item>
std::pair<const Source*, const Item*> find_by_id(const Sources& sources, const std::string& id,
                                                 std::vector<Item> Listing::* items) {
  for (const Source& source : sources) {
    const auto found = std::ranges::find(source.listing.*items, id, &Item::id);
    if (found != (source.listing.*items).end()) return {&source, &*found};
  }
  return {};
}

// A server that runs is meant, rather than what projects have left in its state folder.
const Source& only_workload(const Sources& sources) {
  const auto is_running = [](const Source& source) { return !source.control_dir.empty(); };
  const bool any_runs = std::ranges::any_of(sources, is_running);
  std::map<std::string, const Source*> by_account;
  std::vector<std::string> names;
  for (const Source& source : sources) {
    const Listing& listing = source.listing;
    if ((is_running(source) || !any_runs) && by_account.emplace(listing.account, &source).second)
      names.push_back(listing.project.empty() ? listing.workload : listing.project);
  }
  if (by_account.size() == 1) return *by_account.begin()->second;
  throw std::runtime_error(
      by_account.empty()
          ? "there is no such workload here; run this in a project's folder, or give a running "
            "server's --state-dir or --config"
          : "a grant is for one workload, so choose it with --workload, or run this in its "
            "project's folder: " +
                join(names, ", "));
}

// So that the answer holds in the workload's other processes by the time the command ends.
void tell_others(const Sources& sources, const Source& told) {
  for (const Source& source : sources) {
    if (&source == &told || source.folder != told.folder || source.control_dir.empty()) continue;
    try {
      source.send("approvals", {.without_grants = true});
    } catch (const std::runtime_error&) {
      continue;  // It has ended, or will read the folder by itself.
    }
  }
}

std::string reload_all(const Sources& sources, const Source& changed) {
  std::string complaints;
  for (const Source& source : sources) {
    if (source.folder != changed.folder || source.control_dir.empty()) continue;
    std::string report;
    const auto keep = [&](std::string_view line) { report.append("  ").append(line).append("\n"); };
    try {
      if (!ask_server(source.control_dir, "reload", keep)) complaints += report;
    } catch (const std::runtime_error&) {
      continue;  // It has ended, or reloads when it is resumed.
    }
  }
  return complaints;
}

std::string in_words(Duration duration) {
  using Unit = std::pair<std::int64_t, std::string_view>;
  for (const auto& [size, unit] :
       {Unit{86'400'000, "d"}, {3'600'000, "h"}, {60'000, "m"}, {1000, "s"}}) {
    if (duration.count() % size == 0) return fmt::format("{}{}", duration.count() / size, unit);
  }
  return fmt::format("{}ms", duration.count());
}

std::string indented(std::string_view lines) {
  std::string text;
  for (const auto line : split(lines, '\n')) {
    if (!line.empty()) text += fmt::format("  {}\n", printable(line));
  }
  return text;
}

Receipt grant_always(const Sources& sources, const Source& source, const Question& question,
                     const Order& order) {
  RuleWriter::Written written;
  try {
    written = RuleWriter().write(question);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("no rule was added, and nothing is allowed: {}", error.what()));
  }
  if (const std::string complaints = reload_all(sources, source); !complaints.empty()) {
    throw std::runtime_error(fmt::format("{} has the rule, but the reload has failed: {}",
                                         written.file.string(), trim(complaints)));
  }
  const auto answer = read_reply<Answer>(source.send("allow", order));
  tell_others(sources, source);
  return {fmt::format("added to {}:\n{}", printable(written.file.string()), indented(written.rule)),
          view_of(answer).json};
}

void check_address(const Scope& scope) {
  if (scope.host == "localhost" ||
      AddressRule{.allow_private = true}.check_unresolved({scope.host, scope.port})) {
    throw std::runtime_error(
        fmt::format("no grant opens {}; for a port of this machine, `postern run` has --host-port",
                    Authority{scope.host, scope.port}.text()));
  }
}

}  // namespace

Descriptor Client::watch() const {
  std::string account = selector_.workload;
  if (!selector_.project.empty()) {
    account = account_of("", Project{selector_.project}.shared_folder());
  } else if (!selector_.control_dir.empty()) {
    account = only_workload(find_sources(selector_, false)).listing.account;
  }
  return approvals::watch(selector_.state_dir, account);
}

std::vector<Listed> Client::list(bool with_grants) const {
  RuleWriter rules;
  return list_all(find_sources(selector_, with_grants), &rules);
}

std::vector<Listed> Client::list_quickly(bool with_grants) const {
  return list_all(find_sources(selector_, with_grants), nullptr);
}

Receipt Client::allow(const Allowance& allowance) const {
  const Sources sources = find_sources(selector_, false);
  Order order{.milliseconds = static_cast<std::uint64_t>(allowance.duration.count())};
  const Source* source = nullptr;
  Question question;
  if (const std::string_view target = trim(allowance.target); is_meant_as_id(target)) {
    order.id = lowercase(target);
    const auto [holder, found] = find_by_id(sources, order.id, &Listing::questions);
    if (found == nullptr) {
      throw std::runtime_error(
          fmt::format("there is no open question '{:.40}', so nothing is allowed; `postern "
                      "approvals` lists them",
                      target));
    }
    if (!allowance.methods.empty() || !allowance.binary.empty())
      throw std::runtime_error(
          "a question is granted as it is shown; a method or a program goes with a URL");
    source = holder;
    question = *found;
  } else {
    order.scopes = scopes_for(target, allowance.methods, allowance.binary);
    std::ranges::for_each(order.scopes, check_address);
    source = &only_workload(sources);
    question = {.policy_files = source->listing.policy_files, .scopes = order.scopes};
  }
  if (!source->listing.is_on && allowance.life != Life::always)
    throw std::runtime_error("the configuration has `approvals: off`, so no grant would count");
  order.kind = allowance.life == Life::usual   ? usual_answer_to(question)
               : allowance.life == Life::once  ? Kind::once
               : allowance.life == Life::timed ? Kind::timed
                                               : Kind::always;
  if (order.kind == Kind::always) return grant_always(sources, *source, question, order);

  const auto grant = read_reply<Answer>(source->send("allow", order));
  tell_others(sources, *source);
  const Duration life = grant.kind == order.kind
                            ? allowance.duration
                            : std::chrono::ceil<std::chrono::minutes>(grant.expires - now());
  return {fmt::format("{} allowed {}:\n{}", grant.id,
                      grant.kind == Kind::once ? "once" : "for " + in_words(life),
                      indented(join(opened_by(grant), "\n"))),
          view_of(grant).json};
}

Receipt Client::deny(const std::string& id, const std::string& reason) const {
  const Sources sources = find_sources(selector_, true);
  const Order order{.id = lowercase(trim(id)), .reason = reason};
  const Source* source = find_by_id(sources, order.id, &Listing::questions).first;
  if (source == nullptr) source = find_by_id(sources, order.id, &Listing::grants).first;
  if (source == nullptr) {
    throw std::runtime_error(
        fmt::format("there is no question or grant '{:.40}'; `postern approvals` lists them", id));
  }
  const auto event = read_reply<Event>(source->send("deny", order));
  tell_others(sources, *source);
  return {fmt::format("{} {}: {}\n", order.id, event.answer == "revoke" ? "revoked" : "denied",
                      summary_of(event.what.about))};
}

}  // namespace postern::approvals
