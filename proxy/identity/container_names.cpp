#include "proxy/identity/container_names.hpp"

#include <array>
#include <utility>

#include "base/log.hpp"
#include "base/text.hpp"
#include "sandbox/program.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds answer_timeout{3};
// A container can be renamed. Nobody waits for the later answers.
constexpr std::chrono::minutes name_lifetime{1};
constexpr std::size_t max_entries = 16'384;
constexpr std::size_t max_questions = 256;
constexpr std::size_t thread_count = 4;

std::string ask(const std::string& engine, const std::string& id) {
  try {
    const auto result =
        run_program({engine, "container", "inspect", "--format", "{{.Id}} {{.Name}}", id});
    // The engine would also find another container that is named like this id.
    if (!result || !result->succeeded || !result->output.starts_with(id)) return {};
    const auto name = cut(cut(result->output, '\n').first, ' ').second;
    return std::string(name.substr(name.starts_with('/') ? 1 : 0));
  } catch (const std::runtime_error& error) {
    log_warning(error.what());
    return {};
  }
}

}  // namespace

Task<std::string> ContainerNames::name_of(std::string id) {
  const Entry known = look_up(id);
  const Deadline deadline = known.asked + answer_timeout;
  if (known.is_answered || !known.is_asking || Clock::now() >= deadline) co_return known.name;
  co_await finish_by(
      deadline, await_callback<bool>([&](auto resume) { when_answered(id, std::move(resume)); }));
  co_return look_up(id).name;
}

// Asks the engines if that is due.
ContainerNames::Entry ContainerNames::look_up(const std::string& id) {
  const Deadline now = Clock::now();
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= max_entries)
    std::erase_if(entries_, [](const auto& one) { return !one.second.is_asking; });
  Entry& entry = entries_[id];
  const bool is_due = !entry.is_answered || now >= entry.asked + name_lifetime;
  if (is_due && !entry.is_asking && questions_ < max_questions) {
    if (!threads_) threads_.emplace(thread_count);
    threads_->post([this, id](const std::stop_token& /*stop*/) { ask_engines(id); });
    entry.asked = now;
    entry.is_asking = true;
    ++questions_;
  }
  return {entry.name, entry.asked, entry.is_asking, entry.is_answered};
}

void ContainerNames::when_answered(const std::string& id, std::function<void(bool)> resume) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[id];
  if (entry.is_asking) {
    entry.waiting.push_back(std::move(resume));
  } else {
    resume(true);
  }
}

void ContainerNames::ask_engines(const std::string& id) {
  std::unique_lock lock(mutex_);
  const std::array is_podman{asks_podman_first_, !asks_podman_first_};
  std::string name;
  for (const bool podman : is_podman) {
    lock.unlock();
    name = ask(podman ? "podman" : "docker", id);
    lock.lock();
    if (name.empty()) continue;
    asks_podman_first_ = podman;
    break;
  }
  Entry& entry = entries_[id];
  if (!name.empty()) entry.name = std::move(name);
  entry.is_asking = false;
  entry.is_answered = true;
  --questions_;
  for (const auto& resume : std::exchange(entry.waiting, {})) resume(true);
}

}  // namespace postern
