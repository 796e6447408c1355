#include "proxy/identity/proc_identifier.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>

#include "proxy/identity/inspector.hpp"
#include "proxy/identity/netlink.hpp"
#include "proxy/identity/proc_readiness.hpp"
#include "proxy/identity/procfs.hpp"
#include "proxy/net/loop_thread.hpp"

namespace postern {
namespace {

struct Question {
  Flow flow;
  std::function<void(ProcessInfo)> deliver;

  SocketAddress source;
  bool is_source_certain = true;
  std::vector<std::uint32_t> sockets;  // Those that may be the client's.
};

ProcessInfo unknown(std::string why) { return {.why_unknown = std::move(why)}; }

void find_sockets(SocketTable& table, Question& question) {
  if (const auto inode = table.find(question.source, question.flow.original)) {
    question.sockets.push_back(*inode);
  } else if (!question.is_source_certain) {
    // The port may have been rewritten, so every socket to that destination must give one answer.
    const auto all = table.find_all(question.source.ip, question.flow.original);
    question.sockets.insert(question.sockets.end(), all.begin(), all.end());
  }
}

// A table for each other network namespace that may be entered. They are not kept, because an open
// table would keep a removed container's namespace alive.
std::vector<SocketTable> other_tables(const std::vector<int>& processes) {
  const std::string own = "/proc/thread-self/ns/net";
  const Descriptor home(open(own.c_str(), O_RDONLY | O_CLOEXEC));
  std::set<std::string> seen{"", read_link(own)};
  std::vector<SocketTable> tables;
  // Leaving is safe only for a thread that may come back.
  if (!home || setns(home.get(), CLONE_NEWNET) != 0) return tables;
  for (const int pid : processes) {
    const auto path = fmt::format("/proc/{}/ns/net", pid);
    if (!seen.insert(read_link(path)).second) continue;
    const Descriptor other(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (other && setns(other.get(), CLONE_NEWNET) == 0) tables.emplace_back();
  }
  setns(home.get(), CLONE_NEWNET);
  return tables;
}

ProcessInfo owner_of(const Question& question, std::map<std::uint32_t, std::set<int>>& holders) {
  if (question.sockets.empty())
    return unknown("its socket is closed, or in a network namespace that postern may not enter");
  std::optional<ProcessInfo> owner;
  for (const std::uint32_t socket : question.sockets) {
    if (holders[socket].empty())
      return unknown("no process that postern may inspect holds its socket");
    for (const int pid : holders[socket]) {
      auto holder = describe_process(pid);
      if (!holder) return unknown("a process that held its socket has ended");
      if (!owner) owner = holder;
      const std::string& first = owner->executables.front().path;
      const std::string& other = holder->executables.front().path;
      if (first != other)
        return unknown(fmt::format("{} and {} both hold its socket", first, other));
      // Copies of one program count as one, with only the ancestors that they all have.
      std::erase_if(owner->executables, [&](const Executable& executable) {
        return std::ranges::count(holder->executables, executable.path, &Executable::path) == 0;
      });
    }
  }
  return owner.value_or(ProcessInfo{});
}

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
      while (questions_.empty()) co_await asked_;
      std::vector<Question> questions = std::exchange(questions_, {});
      try {
        answer(questions);
      } catch (const std::exception& error) {
        for (const Question& question : questions) question.deliver(unknown(error.what()));
      }
    }
  }

  void answer(std::vector<Question>& questions) {
    std::vector<int> processes = list_processes();
    std::erase(processes, getpid());
    std::optional<std::vector<SocketTable>> others;
    std::set<std::uint32_t> sockets;
    for (Question& question : questions) {
      const Flow& flow = question.flow;
      const auto tracked =
          flow.original == flow.local ? flow.peer : conntrack_.true_source(flow.peer, flow.local);
      question.source = tracked.value_or(flow.peer);
      question.is_source_certain = tracked.has_value();
      find_sockets(own_table_, question);
      // An address of our own, such as loopback's, means something else in another namespace.
      if (question.sockets.empty() && !has_one_network_) {
        if (!others) others = other_tables(processes);
        for (SocketTable& table : *others) find_sockets(table, question);
      }
      sockets.insert(question.sockets.begin(), question.sockets.end());
    }
    auto holders = find_holders(processes, sockets);
    for (const Question& question : questions) {
      ProcessInfo process = owner_of(question, holders);
      if (!process.executables.empty()) readiness_.confirm();
      question.deliver(std::move(process));
    }
  }

  bool has_one_network_;
  Conntrack conntrack_;
  SocketTable own_table_;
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
