// What a person's `allow` or `deny` does to a store.
#include <algorithm>
#include <array>
#include <stdexcept>

#include <fmt/core.h>
#include <pwd.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "proxy/state/approval_store.hpp"

namespace postern::approvals {
namespace {

using namespace std::chrono_literals;
using Kind = Answer::Kind;

constexpr auto usual_life = 1h;
constexpr auto denial_life = 10min;
constexpr auto fetch_life = 10min;
constexpr auto max_life = std::chrono::days(3650);
constexpr std::size_t max_reason_bytes = 300;

std::string user_name(std::uint32_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

// A caller is known by its file, and an agent proposes /usr/bin/python3. Elsewhere the agent might
// be able to change a link.
void follow_system_link(Scope& scope) {
  const std::filesystem::path folder = std::filesystem::path(scope.binary).parent_path();
  if (folder != "/usr/bin" && folder != "/bin" && folder != "/usr/local/bin") return;
  std::error_code missing;
  if (const auto file = std::filesystem::canonical(scope.binary, missing); !missing)
    scope.binary = file;
}

Answer grant_for(Question question, const Order& order) {
  Answer grant{.id = question.id, .kind = order.kind, .topics = question.topics};
  // Another answer may put the host in the policy, and then it is a rule that this request lacks.
  if (std::ranges::count(question.topics, topic_of(Denial::Kind::entry)) > 0)
    grant.topics.push_back(topic_of(Denial::Kind::rule));
  const Duration asked_for(order.milliseconds);
  grant.expires = now() + (order.kind == Kind::timed ? asked_for : usual_life);
  if (order.kind == Kind::once && question.protocol == "git" && question.push.empty() &&
      !question.scopes.empty()) {
    // A fetch takes a number of requests that only the two gits know.
    grant.kind = Kind::timed;
    grant.expires = now() + fetch_life;
  }
  if (grant.kind == Kind::once && question.is_proposal)
    throw std::runtime_error("a proposal is for a rule, so allow it with --for or --always");
  if (grant.kind == Kind::once && !question.can_be_once()) {
    throw std::runtime_error(
        "that request's body was too large or too slow to be read, so it would not be known again; "
        "allow it with --for");
  }
  if (grant.kind != Kind::once && question.is_once_only())
    throw std::runtime_error("that request can be allowed only with --once");
  if (grant.kind != Kind::once) grant.scopes = question.scopes;
  if (question.is_proposal) std::ranges::for_each(grant.scopes, follow_system_link);
  grant.about = std::move(question);
  return grant;
}

Answer grant_for(const Order& order, const Listing& owner) {
  if (order.scopes.empty()) throw std::runtime_error("there is nothing to allow");
  const Scope& first = order.scopes.front();
  return {
      .kind = order.kind,
      .about = {.workload = owner.workload,
                .project = owner.project,
                .binary = first.binary,
                .host = first.host,
                .port = first.port,
                .method = first.method,
                .path = first.path},
      .topics = {topic_of(Denial::Kind::entry), topic_of(Denial::Kind::rule)},
      .scopes = order.scopes,
      .expires = now() + (order.kind == Kind::timed ? Duration(order.milliseconds) : usual_life)};
}

}  // namespace

Question Store::open_question(const std::string& id) const {
  auto asked = question(id);
  if (!asked) throw std::runtime_error(fmt::format("there is no open question {:.40}", id));
  return std::move(*asked);
}

void Store::record(Answer answer) {
  folder_.write(answer.id, Folder::answer, to_json(answer));
  folder_.remove(answer.id, Folder::question);
  answer.compile();
  {
    const std::lock_guard lock(mutex_);
    questions_.erase(answer.id);
    insert(std::make_shared<const Answer>(std::move(answer)));
    wake_all();
  }
  close_moot_questions();
}

Event Store::report(std::string word, Answer answer, std::uint32_t uid) const {
  answer.user = user_name(uid);
  Event event{std::move(word), std::move(answer), uid, now()};
  if (hooks_.on_event) {
    hooks_.on_event(event);
  } else {
    const auto name = fmt::format("{}-{}", event.given.time_since_epoch().count(), random_id());
    folder_.write(name, Folder::event, to_json(event));
  }
  return event;
}

Answer Store::allow(const Order& order, const Listing& owner, std::uint32_t uid) {
  if (order.kind == Kind::denied ||
      (order.kind == Kind::timed &&
       (order.milliseconds == 0 ||
        std::cmp_greater(order.milliseconds, Duration(max_life).count()))))
    throw std::runtime_error("a grant lasts for ten years at most, and longer than no time");
  if (!order.id.empty()) sync();
  const std::lock_guard files(files_mutex_);
  Answer grant =
      order.id.empty() ? grant_for(order, owner) : grant_for(open_question(order.id), order);
  if (grant.id.empty()) {
    const std::lock_guard lock(mutex_);
    grant.id = new_id();
  }
  grant.user = user_name(uid);
  record(grant);
  if (grant.kind == Kind::always) {
    // The policy now allows what these were about.
    Answer as_grant = grant;
    as_grant.kind = Kind::timed;
    as_grant.compile();
    const std::lock_guard lock(mutex_);
    for (auto& [id, open] : questions_) {
      const auto is_lifted = [&](const auto& topic) {
        return as_grant.lifts(open.question, topic);
      };
      if (!open.question.is_proposal && std::ranges::all_of(open.question.topics, is_lifted))
        open.question.last = {};
    }
  }
  expire();
  return report("allow", std::move(grant), uid).what;
}

Event Store::deny(const Order& order, std::uint32_t uid) {
  sync();
  const std::lock_guard files(files_mutex_);
  const std::string reason = printable(order.reason.substr(0, max_reason_bytes));
  if (const SharedAnswer grant = answer(order.id); grant && grant->is_grant()) {
    if (!folder_.remove(grant->id, Folder::answer) && !folder_.remove(grant->id, Folder::spent))
      throw std::runtime_error(fmt::format("cannot revoke {}: {}", grant->id, error_text()));
    {
      const std::lock_guard lock(mutex_);
      erase(grant->id);
    }
    if (hooks_.on_narrowed) hooks_.on_narrowed();
    Answer revoked = *grant;
    revoked.reason = reason;
    return report("revoke", std::move(revoked), uid);
  }
  Answer denial{.id = order.id,
                .kind = Kind::denied,
                .about = open_question(order.id),
                .user = user_name(uid),
                .reason = reason};
  denial.expires = now() + (denial.about.is_proposal ? Duration(usual_life) : denial_life);
  record(denial);
  return report("deny", std::move(denial), uid);
}

}  // namespace postern::approvals
