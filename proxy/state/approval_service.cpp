#include "proxy/state/approval_service.hpp"

#include <fmt/core.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "config/sandbox.hpp"
#include "filters/approvals/wording.hpp"
#include "proxy/telemetry/audit_log.hpp"
#include "proxy/telemetry/record.hpp"

namespace postern::approvals {
namespace {

namespace fs = std::filesystem;

// So late at most does a grant expire, or another process's answer arrive unannounced.
constexpr std::chrono::milliseconds sync_interval{200};
constexpr Metric questions_total{"postern_approval_questions_total",
                                 "Questions that were put to a person."};
constexpr Metric answers_total{"postern_approval_answers_total",
                               "What people have answered: allow, deny or revoke."};

std::vector<fs::path> written_by_sandbox(const Settings& settings) {
  if (settings.project.empty()) return {};
  std::error_code harmless;
  std::vector<fs::path> folders = sandbox_settings(settings).write;
  folders.insert(folders.end(),
                 {settings.project, fs::current_path(harmless), settings.state_dir / "homes"});
  for (fs::path& folder : folders) folder = fs::weakly_canonical(folder, harmless);
  return folders;
}

}  // namespace

Service::Service(const Settings& settings)
    : state_dir_(settings.state_dir),
      notifier_(written_by_sandbox(settings)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Service::~Service() {
  thread_.request_stop();
  thread_.join();
  for (Store* store : stores()) store->save_counts();
}

void Service::report_to(AuditLog& log, Metrics& metrics) {
  log_ = &log;
  metrics_ = &metrics;
}

Store& Service::open(const std::string& account, std::function<void()> on_narrowed) {
  Store::Hooks hooks{[this, account] { return is_watched(state_dir_, account); },
                     [this, on_narrowed = std::move(on_narrowed)] { post(on_narrowed); },
                     std::bind_front(&Service::on_question, this),
                     std::bind_front(&Service::on_event, this)};
  auto store = std::make_unique<Store>(Folder::of(state_dir_, account), std::move(hooks));
  const std::lock_guard lock(mutex_);
  return *stores_.try_emplace(account, std::move(store)).first->second;
}

void Service::post(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  work_.push_back(std::move(work));
  has_work_.notify_one();
}

std::vector<Store*> Service::stores() {
  std::vector<Store*> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [account, store] : stores_) all.push_back(store.get());
  return all;
}

void Service::run(const std::stop_token& stop) {
  auto next_sync = std::chrono::steady_clock::now() + sync_interval;
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock(mutex_);
    has_work_.wait_until(lock, stop, next_sync, [&] { return !work_.empty(); });
    is_last = stop.stop_requested();
    const auto work = std::exchange(work_, {});
    lock.unlock();
    try {
      for (const auto& one : work) one();
      if (std::chrono::steady_clock::now() < next_sync) continue;
      next_sync = std::chrono::steady_clock::now() + sync_interval;
      for (Store* store : stores()) store->sync();
      notifier_.poll();
    } catch (const std::exception& error) {
      log_error(fmt::format("approvals: {}", error.what()));
    }
  }
}

void Service::on_question(const Question& question, const ApprovalSettings& settings) {
  if (metrics_ != nullptr)
    metrics_->counter(questions_total, {{"workload", question.workload}}).add();
  if (settings.notify.empty()) return;
  post([this, question, command = settings.notify] { notifier_.add(question, command); });
}

void Service::on_event(const Event& event) const {
  if (log_ == nullptr) return;
  const Answer& answer = event.what;
  const Question& about = answer.about;
  metrics_->counter(answers_total, {{"workload", about.workload}, {"answer", event.answer}}).add();
  const bool is_allowed = event.answer == "allow";
  const EventRecord record{
      "approval",
      about.workload,
      {{"approval", answer.id},
       {"answer", event.answer},
       {"life", std::string(is_allowed ? name_of(answer.kind) : "")},
       {"expires", is_allowed && answer.is_grant() ? format_time(answer.expires) : ""},
       {"user", answer.user},
       {"uid", event.uid},
       {"binary", about.binary},
       {"host", about.host},
       {"port", std::uint64_t{about.port}},
       {"method", about.method},
       {"path", about.path},
       {"operation", join(about.operations, ", ")},
       {"details", is_allowed ? opened_by(answer) : std::vector<std::string>()},
       {"message", answer.reason}}};
  std::string line;
  append_audit_line(line, record, event.given);
  log_->write(line);
}

}  // namespace postern::approvals
