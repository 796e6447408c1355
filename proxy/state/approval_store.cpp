#include "proxy/state/approval_store.hpp"

#include <algorithm>
#include <random>

#include <fmt/core.h>

namespace postern::approvals {
namespace {

constexpr std::size_t max_refusals = 1000;

std::set<std::string> places_of(const Answer& grant) {
  std::set<std::string> places;
  if (grant.scopes.empty()) places.insert(grant.about.host + " ");
  for (const Scope& scope : grant.scopes)
    places.insert(fmt::format("{} {}", scope.host, scope.is_glob ? "" : scope.path));
  return places;
}

// A no is to the request, whatever the policy has against it by the time that it is heard.
const std::string& denial_key(const Question& question) {
  return question.fingerprint.empty() ? question.key : question.fingerprint;
}

}  // namespace

Store::Store(Folder folder, Hooks hooks) : folder_(std::move(folder)), hooks_(std::move(hooks)) {
  sync();
}

std::string Store::random_id() {
  std::random_device device;
  // The letter keeps it from being read as a number, in YAML or by a script.
  return fmt::format("{:x}{:07x}", 10 + device() % 6, device() & 0xfffffffU);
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
  if (answer->kind == Answer::Kind::denied) denials_[denial_key(answer->about)] = answer->id;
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
  const auto denial = denials_.find(denial_key(found->second->about));
  if (denial != denials_.end() && denial->second == id) denials_.erase(denial);
  answers_.erase(found);
}

void Store::wake_all() {
  ++version_;
  for (const Waiter& waiter : std::exchange(waiters_, {})) waiter.future->set({});
}

bool Store::has_grants_at(const Authority& authority, std::string_view binary) const {
  const std::string start = authority.host + " ";
  const std::lock_guard lock(mutex_);
  for (auto one = grants_.lower_bound(start); one != grants_.end() && one->first.starts_with(start);
       ++one) {
    const Answer& grant = *answers_.at(one->second);
    const auto fits = [&](const auto& part) {
      return part.port == authority.port &&
             (part.binary.empty() || part.binary == binary || grant.about.is_proposal);
    };
    if (!grant.is_spent &&
        (grant.scopes.empty() ? fits(grant.about) : std::ranges::any_of(grant.scopes, fits)))
      return true;
  }
  return false;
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
  if (const auto denial = denials_.find(denial_key(question)); denial != denials_.end())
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

Future<Done> Store::wait(const std::string& id, Time until, bool is_held, std::uint64_t version) {
  auto future = make_future<Done>();
  const std::lock_guard lock(mutex_);
  std::erase_if(waiters_,
                [](const Waiter& one) { return one.future->cancellation().stop_requested(); });
  if (version != version_) {
    future->set({});
  } else if (waiters_.size() < max_waiting) {
    waiters_.push_back({id, until, is_held, future});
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

bool Store::is_moot(const Question& question) const {
  if (question.is_proposal) return false;
  if (denials_.contains(denial_key(question))) return true;
  const auto grants = find_grants(question.host, question.path);
  return std::ranges::all_of(question.topics, [&](const std::string& topic) {
    return std::ranges::any_of(grants, [&](const SharedAnswer& grant) {
      const bool is_for_it = !grant->is_spent && !question.fingerprint.empty() &&
                             grant->about.fingerprint == question.fingerprint;
      return (grant->kind == Answer::Kind::timed || is_for_it) && grant->lifts(question, topic);
    });
  });
}

void Store::fill(Listing& listing, bool with_grants) const {
  std::vector<SharedAnswer> grants;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, open] : questions_) {
      Question& asked = listing.questions.emplace_back(open.question);
      for (const Waiter& waiter : waiters_) {
        if (waiter.id == id && waiter.is_held && !waiter.future->cancellation().stop_requested())
          asked.held_until = std::max(asked.held_until, waiter.until);
      }
    }
    for (const auto& [id, given] : answers_) {
      if (with_grants && given->is_grant()) grants.push_back(given);
    }
  }
  for (const SharedAnswer& grant : grants) listing.grants.push_back(*grant);
}

}  // namespace postern::approvals
