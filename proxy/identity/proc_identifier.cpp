#include "proxy/identity/proc_identifier.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>

#include "proxy/identity/inspector.hpp"
#include "proxy/identity/netlink.hpp"
#include "proxy/identity/proc_readiness.hpp"
#include "proxy/identity/process_table.hpp"
#include "proxy/identity/procfs.hpp"
#include "proxy/identity/socket_owner.hpp"
#include "proxy/net/loop_thread.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds tables_lifetime{1};

struct Question {
  Flow flow;
  std::function<void(ProcessInfo)> deliver;

  SocketAddress source;
  bool is_source_certain = true;
  std::vector<std::uint32_t> sockets;  // Those that may be the client's.
};

void find_sockets(SocketTable& table, Question& question) {
  if (const auto inode = table.find(question.source, question.flow.original)) {
    question.sockets.push_back(*inode);
  } else if (!question.is_source_certain) {
    // The port may have been rewritten, so every socket to that destination must give one answer.
    const auto all = table.find_all(question.source.ip, question.flow.original);
    question.sockets.insert(question.sockets.end(), all.begin(), all.end());
  }
}

// A table for each other network namespace that may be entered.
class OtherTables {
 public:
  std::map<std::string, SocketTable>& update(const ProcessTable& processes) {
    auto networks = processes.networks();
    networks.erase(own_network_);
    std::erase_if(tables_, [&](const auto& one) { return !networks.contains(one.first); });
    for (const auto& [name, members] : networks) {
      for (auto pid = members.begin(); pid != members.end() && !tables_.contains(name); ++pid)
        open_table(name, *pid);
    }
    return tables_;
  }
  // An open table would keep a removed container's namespace alive.
  void close() { tables_.clear(); }

 private:
  void open_table(const std::string& name, int pid) {
    const Descriptor other(open(fmt::format("/proc/{}/ns/net", pid).c_str(), O_RDONLY | O_CLOEXEC));
    // Leaving is safe only for a thread that may come back.
    if (read_link(fmt::format("/proc/self/fd/{}", other.get())) != name ||
        setns(home_.get(), CLONE_NEWNET) != 0 || setns(other.get(), CLONE_NEWNET) != 0)
      return;
    tables_.try_emplace(name);
    setns(home_.get(), CLONE_NEWNET);
  }

  static constexpr const char* own = "/proc/thread-self/ns/net";
  Descriptor home_{open(own, O_RDONLY | O_CLOEXEC)};
  std::string own_network_ = read_link(own);
  std::map<std::string, SocketTable> tables_;
};

class ProcIdentifier final : public Identifier {
 public:
  explicit ProcIdentifier(const IdentifierNeeds& needs)
      : has_one_network_(needs.sandbox),
        conntrack_(needs.sandbox.conntrack),
        own_table_(needs.sandbox.socket_table),
        readiness_(needs),
        inspector_(needs.snapshot.settings.limits, needs.metrics) {
    thread_.spawn([this] { return keep_answering(); });
  }

  Task<Caller> identify(Flow flow, Policies policies) override {
    auto process = co_await await_callback<ProcessInfo>([&](auto deliver) {
      thread_.post([this, question = Question{flow, std::move(deliver)}]() mutable {
        questions_.push_back(std::move(question));
        asked_.notify();
      });
    });
    co_return co_await inspector_.caller_of(std::move(process), std::move(policies), flow.peer.ip);
  }
  std::string_view name() const override { return "proc"; }

 private:
  // One walk through /proc serves all the connections that came during the last.
  Task<> keep_answering() {
    while (true) {
      if (questions_.empty() && !co_await wait_until(Clock::now() + tables_lifetime, &asked_))
        other_tables_.close();
      while (questions_.empty()) co_await asked_;
      std::vector<Question> questions = std::exchange(questions_, {});
      try {
        answer(questions, ProcessTable::Reread::those_that_ran);
        if (!questions.empty()) answer(questions, ProcessTable::Reread::everything);
      } catch (const std::exception& error) {
        for (const Question& question : questions) {
          if (question.deliver) question.deliver({.why_unknown = error.what()});
        }
      }
    }
  }

  void locate(Question& question, std::map<std::string, SocketTable>*& others) {
    const Flow& flow = question.flow;
    const auto tracked =
        flow.original == flow.local ? flow.peer : conntrack_.true_source(flow.peer, flow.local);
    question.source = tracked.value_or(flow.peer);
    question.is_source_certain = tracked.has_value();
    question.sockets.clear();
    find_sockets(own_table_, question);
    // An address of our own, such as loopback's, means something else in another namespace.
    if (!question.sockets.empty() || has_one_network_) return;
    if (others == nullptr) others = &other_tables_.update(processes_);
    for (auto& [name, table] : *others) find_sockets(table, question);
  }

  // Leaves in `questions` those whose caller a closer look may find.
  void answer(std::vector<Question>& questions, ProcessTable::Reread which) {
    processes_.refresh(which);
    std::map<std::string, SocketTable>* others = nullptr;
    Descriptions descriptions;
    for (Question& question : questions) {
      locate(question, others);
      ProcessInfo process = owner_of(question.sockets, processes_, descriptions);
      if (process.executables.empty() && which != ProcessTable::Reread::everything) continue;
      if (!process.executables.empty()) readiness_.confirm();
      std::exchange(question.deliver, nullptr)(std::move(process));
    }
    std::erase_if(questions, [](const Question& question) { return !question.deliver; });
  }

  bool has_one_network_;
  Conntrack conntrack_;
  SocketTable own_table_;
  OtherTables other_tables_;
  ProcessTable processes_;
  ProcReadiness readiness_;
  Inspector inspector_;
  std::vector<Question> questions_;
  Signal asked_;
  LoopThread thread_;
};

}  // namespace

std::unique_ptr<Identifier> make_proc_identifier(const IdentifierNeeds& needs) {
  return std::make_unique<ProcIdentifier>(needs);
}

}  // namespace postern
