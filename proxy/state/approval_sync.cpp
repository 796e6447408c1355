// How a store keeps in step with its folder, which other processes change, and with the clock.
#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "base/log.hpp"
#include "proxy/state/approval_store.hpp"

namespace postern::approvals {
namespace {

constexpr std::chrono::hours question_life{1};  // Since it was last asked.

std::pair<std::string, std::string_view> id_and_type(std::string_view name) {
  const std::size_t dot = std::min(name.find('.'), name.size());
  return {std::string(name.substr(0, dot)), name.substr(dot)};
}

}  // namespace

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
  end_waits();
}

void Store::end_waits() {
  std::unique_lock lock(mutex_);
  const bool holds = std::ranges::any_of(waiters_, &Waiter::is_held);
  lock.unlock();
  const bool is_deserted = holds && !is_watched();
  lock.lock();
  std::erase_if(waiters_, [&](const Waiter& waiter) {
    const bool is_over = waiter.until <= now() || (waiter.is_held && is_deserted);
    if (is_over) waiter.future->set({});
    return is_over;
  });
}

void Store::save_counts() {
  const std::lock_guard files(files_mutex_);
  save_questions(true);
}

}  // namespace postern::approvals
