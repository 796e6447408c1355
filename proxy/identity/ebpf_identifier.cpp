#include "proxy/identity/ebpf_identifier.hpp"

#include <mutex>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include "proxy/identity/hook.hpp"
#include "proxy/identity/inspector.hpp"
#include "proxy/identity/reports.hpp"
#include "proxy/net/loop_thread.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds check_interval{1};
constexpr int max_retries = 4;

class EbpfIdentifier final : public Identifier {
 public:
  EbpfIdentifier(std::filesystem::path cgroup, const IdentifierNeeds& needs)
      : cgroup_(std::move(cgroup)),
        health_(needs.health),
        hook_(cgroup_, std::bind_front(&Reports::add, &reports_)),
        inspector_(needs.snapshot.settings.limits, needs.metrics) {
    thread_.spawn([this] { return keep_reading(); });
  }

  Task<Caller> identify(Flow flow, Policies policies) override {
    const auto key = key_of(flow);
    if (!key)
      co_return Caller{.why_unknown = "the kernel kept no copy of its SYN, as in a SYN flood"};
    auto report = take_report(*key);
    // A report is complete before its SYN leaves, but it may stand behind one that is not.
    for (int retries = 0; !report && retries <= max_retries; ++retries) {
      const bool is_held_up = has_unread_reports();
      if (is_held_up && retries > 0) co_await wait_until(Clock::now());
      report = take_report(*key);
      if (!is_held_up) break;
    }
    if (!report || report->empty()) {
      co_return Caller{
          .why_unknown = fmt::format("no connect() under the cgroup {} fits it", cgroup_.string())};
    }
    co_return co_await inspector_.caller_of(read_report(*report), std::move(policies),
                                            flow.peer.ip);
  }
  std::string_view name() const override { return "ebpf"; }

 private:
  std::optional<std::string> take_report(const ConnectionKey& key) {
    const std::lock_guard lock(mutex_);
    hook_.read_reports();
    return reports_.take(key);
  }

  bool has_unread_reports() const {
    pollfd ring{hook_.descriptor(), POLLIN, 0};
    return poll(&ring, 1, 0) > 0;
  }

  // Connections that go elsewhere are reported too, and would fill the ring of an idle postern.
  Task<> keep_reading() {
    AsyncFd ring{Descriptor(fcntl(hook_.descriptor(), F_DUPFD_CLOEXEC, 0))};
    while (true) {
      ring.read_would_block();
      co_await wait_until(Clock::now() + check_interval, &ring.readable());
      if (!hook_.cgroup_exists()) {
        health_.fail("identity",
                     fmt::format("the cgroup {} was removed, and the hook with it; restart postern",
                                 cgroup_.string()));
      }
      const std::lock_guard lock(mutex_);
      hook_.read_reports();
    }
  }

  std::filesystem::path cgroup_;
  Health& health_;
  std::mutex mutex_;
  Reports reports_;
  Hook hook_;
  Inspector inspector_;
  LoopThread thread_;
};

}  // namespace

std::unique_ptr<Identifier> make_ebpf_identifier(const std::filesystem::path& cgroup,
                                                 const IdentifierNeeds& needs) {
  return std::make_unique<EbpfIdentifier>(cgroup, needs);
}

}  // namespace postern
