// One workload's questions and answers: in memory for the workers, and in its folder for the next
// run and for other processes. A command uses one too, where no server is running.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "filters/approvals/state.hpp"
#include "proxy/state/approval_folder.hpp"
#include "proxy/state/approval_json.hpp"

namespace postern::approvals {

class Store final : public Approvals {
 public:
  // A command has none of them. They are called with no lock held that a worker takes.
  struct Hooks {
    std::function<bool()> is_watched;
    std::function<void()> on_narrowed;
    std::function<void(const Question&, const ApprovalSettings&)> on_question;
    std::function<void(const Event&)> on_event;
  };

  explicit Store(Folder folder, Hooks hooks = {});
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  std::uint64_t version() const override { return version_; }
  bool has_grants_at(const Authority& authority, std::string_view binary) const override;
  std::vector<SharedAnswer> grants_at(std::string_view host, std::string_view path) const override;
  void spend(const std::string& id, std::uint64_t call) override;
  std::optional<Asked> ask(const Question& question, bool is_repeated, std::uint64_t version,
                           const ApprovalSettings& settings) override;
  bool is_watched() const override { return hooks_.is_watched && hooks_.is_watched(); }
  Future<Done> wait(const std::string& id, Time until, bool is_held,
                    std::uint64_t version) override;
  std::optional<Question> question(const std::string& id) const override;
  SharedAnswer answer(const std::string& id) const override;
  void note_denial(const IpAddress& source, std::string line) override;
  std::vector<std::string> denials_of(const IpAddress& source) const override;

  // The rest blocks, so it is not for a worker.
  // Takes in what other processes have done, ends what has expired, and saves new questions.
  void sync();
  // Before the process ends.
  void save_counts();
  void fill(Listing& listing, bool with_grants) const;
  // `owner` names the workload. These throw std::runtime_error, and then nothing has changed.
  Answer allow(const Order& order, const Listing& owner, std::uint32_t uid);
  Event deny(const Order& order, std::uint32_t uid);

 private:
  struct Open {
    Question question;
    std::uint64_t saved_count = 0;  // 0 until it has a file.
  };
  struct Waiter {
    std::string id;
    Time until;
    bool is_held;
    Future<Done> future;
  };

  static std::string random_id();

  // These need `mutex_`.
  std::string new_id() const;
  void insert(SharedAnswer answer);
  void erase(const std::string& id);
  std::vector<SharedAnswer> find_grants(std::string_view host, std::string_view path) const;
  bool is_moot(const Question& question) const;
  void wake_all();

  // These need `files_mutex_`.
  void take_in(const std::set<std::string>& names);
  bool forget_missing(const std::set<std::string>& names);
  void expire();
  void end_waits();
  void save_questions(bool with_counts);
  void close_moot_questions();
  Question open_question(const std::string& id) const;
  void record(Answer answer);
  Event report(std::string word, Answer answer, std::uint32_t uid) const;

  Folder folder_;
  const Hooks hooks_;
  std::mutex files_mutex_;         // Taken before the other.
  std::set<std::string> ignored_;  // Damaged files.
  bool has_warned_ = false;

  mutable std::mutex mutex_;
  std::atomic<std::uint64_t> version_ = 0;
  std::map<std::string, Open> questions_;
  std::map<std::string, SharedAnswer> answers_;
  // The ids of grants by "HOST PATH", with no path for one that is not for exact paths. And those
  // of denials by their request's fingerprint, or else their question's key.
  std::multimap<std::string, std::string, std::less<>> grants_;
  std::map<std::string, std::string> denials_;
  Time next_expiry_ = Time::max();
  std::vector<Waiter> waiters_;
  std::deque<std::pair<IpAddress, std::string>> refusals_;
};

}  // namespace postern::approvals
