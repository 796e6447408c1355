#include "console/screens/question_board.hpp"

#include <algorithm>
#include <stdexcept>
#include <thread>
#include <utility>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "console/screens/json.hpp"

namespace postern::console {
namespace {

// A glance asks for no grants, and reads no policy.
constexpr std::chrono::milliseconds glance_interval{250};
constexpr std::chrono::seconds whole_listing_interval{2};
// A browser slows the timers of a hidden tab, but not a request that waits.
constexpr std::chrono::seconds longest_poll{2};
constexpr std::chrono::seconds unattended_after{5};
constexpr std::size_t max_listed_grants = 200;

Posted posted_in(const std::filesystem::path& state_dir, approvals::Listed listed) {
  const approvals::Question& about = listed.about;
  std::string key = id_for(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", state_dir.native(), about.project,
                                       about.workload, listed.id, about.key,
                                       about.first.time_since_epoch().count()));
  return {std::move(listed), state_dir, std::move(key)};
}

}  // namespace

std::vector<Posted> QuestionBoard::gather(bool is_whole, std::vector<std::string>& problems) const {
  std::vector<Posted> all;
  for (const auto& state_dir : inventory_.state_dirs()) {
    try {
      const approvals::Client client({.state_dir = state_dir});
      for (auto& listed : is_whole ? client.list() : client.list_quickly(false))
        all.push_back(posted_in(state_dir, std::move(listed)));
    } catch (const std::runtime_error& error) {
      problems.emplace_back(error.what());
    }
  }
  return all;
}

void QuestionBoard::refresh() {
  last_asked_ = Clock::now();
  if (last_asked_ - last_glance_ < glance_interval) return;
  last_glance_ = last_asked_;
  std::vector<std::string> problems;
  const auto state_dirs = inventory_.state_dirs();
  for (const auto& state_dir : state_dirs) {
    try {
      // Anew each time, since a folder may be removed and made again. Only its own is made here.
      if (state_dir == state_dirs.front() || std::filesystem::exists(state_dir))
        watches_[state_dir] = approvals::Client({.state_dir = state_dir}).watch();
    } catch (const std::runtime_error& error) {
      problems.push_back(fmt::format("requests are not held: {}", error.what()));
    }
  }
  std::string questions;
  std::vector<std::string> told_below;
  for (const Posted& one : gather(false, told_below))
    questions += one.key + (one.about.held_until == approvals::Time() ? "" : " held");
  if (questions == questions_seen_ && last_asked_ - last_whole_ < whole_listing_interval) return;
  questions_seen_ = std::move(questions);

  boost::json::array pending;
  boost::json::array granted;
  std::size_t grants = 0;
  for (const Posted& one : gather(true, problems)) {
    if (!one.is_pending && ++grants > max_listed_grants) continue;
    boost::json::object object = json_object_in(one.json);
    object["key"] = one.key;
    object["state_dir"] = one.state_dir.string();
    (one.is_pending ? pending : granted).emplace_back(std::move(object));
  }
  listing_ = json::serialize(boost::json::object{{"questions", std::move(pending)},
                                                 {"grants", std::move(granted)},
                                                 {"grant_count", grants},
                                                 {"problems", json_list(problems)}});
  last_whole_ = Clock::now();
}

boost::json::object QuestionBoard::list(const Parameters& parameters) {
  const std::string seen = parameters.text("seen");
  const auto deadline = Clock::now() + longest_poll;
  while (true) {
    std::unique_lock lock(mutex_);
    // Whoever asks for the first time gets the present.
    if (seen.empty()) last_glance_ = last_whole_ = {};
    refresh();
    if (const std::string version = id_for(listing_); version != seen || Clock::now() > deadline) {
      boost::json::object answer = json_object_in(listing_);
      answer["version"] = version;
      return answer;
    }
    lock.unlock();
    std::this_thread::sleep_for(glance_interval / 4);
  }
}

void QuestionBoard::stop_watching_if_unattended() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && Clock::now() - last_asked_ > unattended_after) watches_.clear();
}

Posted QuestionBoard::find(const std::string& key, bool is_pending) const {
  for (const auto& state_dir : inventory_.state_dirs()) {
    for (auto& listed : approvals::Client({.state_dir = state_dir}).list_quickly(!is_pending)) {
      Posted one = posted_in(state_dir, std::move(listed));
      if (one.key == key && one.is_pending == is_pending) return one;
    }
  }
  throw HttpError(410, is_pending ? "this question has expired, or was answered elsewhere"
                                  : "this grant has ended, or was revoked elsewhere");
}

void QuestionBoard::forget() {
  const std::lock_guard lock(mutex_);
  last_glance_ = last_whole_ = {};
}

}  // namespace postern::console
