#include "proxy/approvals/view.hpp"

#include <boost/json/value.hpp>

#include "base/json/write.hpp"
#include "base/text.hpp"
#include "filters/approvals/wording.hpp"
#include "proxy/state/approval_json.hpp"

namespace postern::approvals {
namespace {

boost::json::array list_of(const std::vector<std::string>& items) {
  boost::json::array list;
  for (const std::string& item : items) list.emplace_back(item);
  return list;
}

void add_text(boost::json::object& members, std::string_view name, std::string_view text) {
  if (!text.empty()) members[name] = text;
}

boost::json::object common_members(const Listed& listed) {
  const Question& about = listed.about;
  boost::json::object members{{"id", listed.id},
                              {"state", listed.is_pending ? "pending" : "granted"},
                              {"workload", about.workload},
                              {"binary", about.binary},
                              {"method", about.method},
                              {"host", about.host},
                              {"port", about.port},
                              {"path", about.path},
                              {"summary", listed.summary}};
  members["opens"] = list_of(listed.opens);
  add_text(members, "project", about.project);
  add_text(members, "operation", join(about.operations, ", "));
  return members;
}

}  // namespace

Answer::Kind usual_answer_to(const Question& question) {
  const bool is_risky = question.is_once_only() || question.has(Denial::Kind::ask);
  return is_risky ? Answer::Kind::once : Answer::Kind::timed;
}

Listed view_of(const Question& question, std::string rule, std::string_view why_no_rule) {
  Listed listed{.id = question.id,
                .is_pending = true,
                .about = question,
                .summary = summary_of(question),
                .opens = opened_by(question),
                .rule = std::move(rule),
                .why_no_rule = printable(why_no_rule)};
  if (question.can_be_once()) listed.answers.emplace_back("once");
  if (question.can_be_timed()) listed.answers.emplace_back("for");
  if (!listed.rule.empty()) listed.answers.emplace_back("always");

  boost::json::object members = common_members(listed);
  members["ancestors"] = list_of(question.ancestors);
  add_text(members, "query", question.query);
  add_text(members, "protocol", question.protocol);
  add_text(members, "arguments", question.arguments);
  members["credentials"] = list_of(question.credentials);
  add_text(members, "reason", question.reason);
  add_text(members, question.is_proposal ? "proposal" : "message", question.message);
  members["count"] = question.count;
  members["first"] = format_time(question.first);
  members["last"] = format_time(question.last);
  if (question.held_until != Time()) members["held_until"] = format_time(question.held_until);
  members["answers"] = list_of(listed.answers);
  members["usual_answer"] = name_of(usual_answer_to(question));
  add_text(members, "rule", listed.rule);
  add_text(members, "why_no_rule", listed.why_no_rule);
  listed.json = json::serialize(members);
  return listed;
}

Listed view_of(const Answer& grant) {
  Listed listed{.id = grant.id,
                .about = grant.about,
                .summary = summary_of(grant.about),
                .opens = opened_by(grant),
                .is_once = grant.kind == Answer::Kind::once,
                .expires = grant.expires,
                .user = printable(grant.user)};
  boost::json::object members = common_members(listed);
  members["once"] = listed.is_once;
  if (grant.is_grant()) members["expires"] = format_time(grant.expires);
  members["user"] = grant.user;
  listed.json = json::serialize(members);
  return listed;
}

}  // namespace postern::approvals
