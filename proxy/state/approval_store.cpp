#include "proxy/state/approval_store.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <stdexcept>

#include <fmt/core.h>
#include <pwd.h>

#include "base/log.hpp"
#include "base/text.hpp"

namespace postern::approvals {
namespace {

using namespace std::chrono_literals;
using Kind = Answer::Kind;

constexpr auto question_life = 1h;  // Since it was last asked.
constexpr auto usual_life = 1h;
constexpr auto denial_life = 10min;
constexpr auto fetch_life = 10min;
constexpr auto max_life = std::chrono::days(3650);
constexpr std::size_t max_refusals = 1000;
constexpr std::size_t max_reason_bytes = 300;

std::string random_id() {
  std::random_device device;
  // The letter keeps it from being read as a number, in YAML or by a script.
  return fmt::format("{:x}{:07x}", 10 + device() % 6, device() & 0xfffffffU);
}

std::string user_name(std::uint32_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

std::set<std::string> places_of(const Answer& grant) {
  std::set<std::string> places;
  if (grant.scopes.empty()) places.insert(grant.about.host + " ");
  for (const Scope& scope : grant.scopes)
    places.insert(fmt::format("{} {}", scope.host, scope.is_glob ? "" : scope.path));
  return places;
}

std::pair<std::string, std::string_view> id_and_type(std::string_view name) {
  const std::size_t dot = std::min(name.find('.'), name.size());
  return {std::string(name.substr(0, dot)), name.substr(dot)};
}

Answer grant_for(Question question, const Order& order) {
  Answer grant{.id = question.id, .kind = order.kind, .topics = question.topics};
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

Store::Store(Folder folder, Hooks hooks) : folder_(std::move(folder)), hooks_(std::move(hooks)) {
  sync();
}

std::string Store::new_id() const {
  std::string id = random_id();
  while (questions_.contains(id) || answers_.contains(id)) id = random_id();
  return id;
}

void Store::insert(SharedAnswer answer) {
  erase(answer->id);
  if (answer->is_grant()) {
    for (const std::string& place : places_of(*answer)) grants_.emplace(place, answer->id);
  }
  if (answer->kind == Kind::denied) denials_[answer->about.key] = answer->id;
  next_expiry_ = std::min(next_expiry_, answer->expires);
  const std::string id = answer->id;
  answers_[id] = std::move(answer);
}

void Store::erase(const std::string& id) {
  const auto found = answers_.find(id);
  if (found == answers_.end()) return;
  for (const std::string& place : places_of(*found->second)) {
    for (auto [one, end] = grants_.equal_range(place); one != end;)
      one = one->second == id ? grants_.erase(one) : std::next(one);
  }
  const auto denial = denials_.find(found->second->about.key);
  if (denial != denials_.end() && denial->second == id) denials_.erase(denial);
  answers_.erase(found);
}

void Store::wake_all() {
  ++version_;
  for (const Waiter& waiter : std::exchange(waiters_, {})) waiter.future->set({});
}

bool Store::has_grants_at(std::string_view host) const {
  const std::string start = fmt::format("{} ", host);
  const std::lock_guard lock(mutex_);
  const auto first = grants_.lower_bound(start);
  return first != grants_.end() && first->first.starts_with(start);
}

std::vector<Approvals::SharedAnswer> Store::find_grants(std::string_view host,
                                                        std::string_view path) const {
  std::vector<SharedAnswer> found;
  const Time time = now();
  for (const std::string_view place : {std::string_view(), path}) {
    for (auto [one, end] = grants_.equal_range(fmt::format("{} {}", host, place)); one != end;
         ++one) {
      if (const auto& grant = answers_.at(one->second); grant->expires > time)
        found.push_back(grant);
    }
  }
  return found;
}

std::vector<Approvals::SharedAnswer> Store::grants_at(std::string_view host,
                                                      std::string_view path) const {
  const std::lock_guard lock(mutex_);
  return find_grants(host, path);
}

void Store::spend(const std::string& id, std::uint64_t call) {
  const std::lock_guard files(files_mutex_);
  const bool is_ours = folder_.rename(id, Folder::answer, Folder::spent);
  const std::lock_guard lock(mutex_);
  const auto found = answers_.find(id);
  if (found == answers_.end() || found->second->is_spent) return;
  auto spent = std::make_shared<Answer>(*found->second);
  spent->is_spent = true;
  if (is_ours) spent->spent_by = call;
  found->second = std::move(spent);
}

std::optional<Approvals::Asked> Store::ask(const Question& question, bool is_repeated,
                                           std::uint64_t version,
                                           const ApprovalSettings& settings) {
  std::unique_lock lock(mutex_);
  if (version != version_) return std::nullopt;
  if (const auto denial = denials_.find(question.key); denial != denials_.end())
    return Asked{.denial = answers_.at(denial->second)};
  std::size_t at_host = 0;
  for (auto& [id, open] : questions_) {
    at_host += open.question.host == question.host ? 1 : 0;
    if (open.question.key != question.key) continue;
    if (!is_repeated) ++open.question.count;
    open.question.last = now();
    return Asked{id};
  }
  if (questions_.size() >= max_questions || at_host >= max_questions_per_host) return Asked{};
  Question opened = question;
  opened.id = new_id();
  opened.first = opened.last = now();
  questions_[opened.id] = {opened};
  lock.unlock();
  if (hooks_.on_question) hooks_.on_question(opened, settings);
  return Asked{opened.id};
}

Future<Done> Store::wait(const std::string& id, std::optional<Time> held_until,
                         std::uint64_t version) {
  auto future = make_future<Done>();
  const std::lock_guard lock(mutex_);
  std::erase_if(waiters_,
                [](const Waiter& one) { return one.future->cancellation().stop_requested(); });
  if (version != version_) {
    future->set({});
  } else if (waiters_.size() < max_waiting) {
    waiters_.push_back({id, held_until, future});
  } else {
    return nullptr;
  }
  return future;
}

std::optional<Question> Store::question(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = questions_.find(id);
  return found == questions_.end() ? std::nullopt : std::optional(found->second.question);
}

Approvals::SharedAnswer Store::answer(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = answers_.find(id);
  return found == answers_.end() ? nullptr : found->second;
}

void Store::note_denial(const IpAddress& source, std::string line) {
  const std::lock_guard lock(mutex_);
  if (refusals_.size() == max_refusals) refusals_.pop_back();
  refusals_.emplace_front(source, std::move(line));
}

std::vector<std::string> Store::denials_of(const IpAddress& source) const {
  std::vector<std::string> lines;
  const std::lock_guard lock(mutex_);
  for (const auto& [from, line] : refusals_) {
    if (from == source) lines.push_back(line);
  }
  return lines;
}

void Store::take_in(const std::set<std::string>& names) {
  for (const std::string& name : names) {
    const auto [id, type] = id_and_type(name);
    const bool is_answer = type == Folder::answer || type == Folder::spent;
    const bool is_wanted = is_answer                  ? !answer(id)
                           : type == Folder::question ? !question(id)
                                                      : type == Folder::event && hooks_.on_event;
    const auto text = is_wanted && !ignored_.contains(name) ? folder_.read(id, type) : std::nullopt;
    if (!text) continue;
    if (auto given = is_answer ? from_json<Answer>(*text) : std::nullopt;
        given && given->id == id) {
      given->compile();
      given->is_spent = type == Folder::spent;
      const std::lock_guard lock(mutex_);
      questions_.erase(id);
      insert(std::make_shared<const Answer>(std::move(*given)));
      wake_all();
    } else if (auto asked = type == Folder::question ? from_json<Question>(*text) : std::nullopt;
               asked && asked->id == id) {
      if (folder_.has(id, Folder::answer) || folder_.has(id, Folder::spent)) {
        folder_.remove(id, type);
        continue;
      }
      const std::lock_guard lock(mutex_);
      questions_[id] = {*asked, asked->count};
    } else if (const auto event = type == Folder::event ? from_json<Event>(*text) : std::nullopt) {
      if (folder_.remove(id, type)) hooks_.on_event(*event);
    } else {
      ignored_.insert(name);
      log_warning(
          fmt::format("{} is damaged, and grants nothing", (folder_.path() / name).string()));
    }
  }
}

// True if a grant is gone.
bool Store::forget_missing(const std::set<std::string>& names) {
  const auto has = [&](const std::string& id, std::string_view type) {
    return names.contains(id + std::string(type));
  };
  std::vector<std::string> unlisted;
  {
    const std::lock_guard lock(mutex_);
    const auto is_gone = [&](const auto& one) {
      return one.second.saved_count > 0 && !has(one.first, Folder::question);
    };
    if (std::erase_if(questions_, is_gone) > 0) wake_all();
    for (const auto& [id, given] : answers_) {
      if (!has(id, given->is_spent ? Folder::spent : Folder::answer)) unlisted.push_back(id);
    }
  }
  bool has_narrowed = false;
  for (const std::string& id : unlisted) {
    const bool is_spent = folder_.has(id, Folder::spent);
    const std::lock_guard lock(mutex_);
    auto gone = std::make_shared<Answer>(*answers_.at(id));
    erase(id);
    has_narrowed |= gone->is_grant();
    gone->is_spent = true;
    if (is_spent) insert(std::move(gone));
  }
  return has_narrowed;
}

void Store::expire() {
  const Time time = now();
  std::vector<SharedAnswer> expired;
  std::vector<std::string> stale;
  {
    const std::lock_guard lock(mutex_);
    if (next_expiry_ <= time) {
      next_expiry_ = Time::max();
      for (const auto& [id, given] : answers_) {
        if (given->expires <= time) expired.push_back(given);
        if (given->expires > time) next_expiry_ = std::min(next_expiry_, given->expires);
      }
    }
    for (const SharedAnswer& given : expired) erase(given->id);
    for (const auto& [id, open] : questions_) {
      if (open.question.last + question_life <= time) stale.push_back(id);
    }
    for (const std::string& id : stale) questions_.erase(id);
    if (!stale.empty()) wake_all();
  }
  if (std::ranges::any_of(expired, &Answer::is_grant) && hooks_.on_narrowed) hooks_.on_narrowed();
  for (const SharedAnswer& given : expired) {
    folder_.remove(given->id, Folder::answer);
    folder_.remove(given->id, Folder::spent);
  }
  for (const std::string& id : stale) folder_.remove(id, Folder::question);
}

void Store::save_questions(bool with_counts) {
  std::vector<Open> changed;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, open] : questions_) {
      if (open.saved_count == 0 || (with_counts && open.saved_count != open.question.count))
        changed.push_back(open);
    }
  }
  for (const auto& [asked, saved_count] : changed) {
    if (saved_count > 0 && !folder_.has(asked.id, Folder::question)) continue;
    try {
      folder_.write(asked.id, Folder::question, to_json(asked));
    } catch (const std::runtime_error& error) {
      if (!std::exchange(has_warned_, true))
        log_warning(fmt::format("questions will not outlast this process: {}", error.what()));
      return;
    }
    const std::lock_guard lock(mutex_);
    questions_.at(asked.id).saved_count = asked.count;
  }
}

bool Store::is_moot(const Question& question) const {
  if (question.is_proposal) return false;
  const auto grants = find_grants(question.host, question.path);
  return std::ranges::all_of(question.topics, [&](const std::string& topic) {
    return std::ranges::any_of(grants, [&](const SharedAnswer& grant) {
      return grant->kind == Kind::timed && grant->lifts(question, topic);
    });
  });
}

void Store::close_moot_questions() {
  std::vector<std::string> moot;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, open] : questions_) {
      if (is_moot(open.question)) moot.push_back(id);
    }
    for (const std::string& id : moot) questions_.erase(id);
  }
  for (const std::string& id : moot) folder_.remove(id, Folder::question);
}

void Store::sync() {
  const std::lock_guard files(files_mutex_);
  const std::uint64_t before = version_;
  if (const auto names = folder_.names_if_changed()) {
    if (forget_missing(*names) && hooks_.on_narrowed) hooks_.on_narrowed();
    take_in(*names);
  }
  expire();
  if (version_ != before) close_moot_questions();
  save_questions(false);

  std::unique_lock lock(mutex_);
  const bool holds =
      std::ranges::any_of(waiters_, [](auto& one) { return one.held_until.has_value(); });
  lock.unlock();
  if (!holds || is_watched()) return;
  lock.lock();
  wake_all();
}

void Store::save_counts() {
  const std::lock_guard files(files_mutex_);
  save_questions(true);
}

void Store::fill(Listing& listing, bool with_grants) const {
  std::vector<SharedAnswer> grants;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, open] : questions_) {
      Question& asked = listing.questions.emplace_back(open.question);
      for (const Waiter& waiter : waiters_) {
        if (waiter.id == id && !waiter.future->cancellation().stop_requested())
          asked.held_until = std::max(asked.held_until, waiter.held_until.value_or(Time()));
      }
    }
    for (const auto& [id, given] : answers_) {
      if (with_grants && given->is_grant()) grants.push_back(given);
    }
  }
  for (const SharedAnswer& grant : grants) listing.grants.push_back(*grant);
}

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
