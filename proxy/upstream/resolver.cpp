#include "proxy/upstream/resolver.hpp"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>

#include <ares.h>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "config/search_list.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/upstream/lookup_shares.hpp"

namespace postern {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Deliver = std::function<void(Result<Answer>)>;

constexpr int tries = 3;
// c-ares doubles the wait with each try. It must give up in good time, because only then does it
// hand over one family's addresses when the question for the other has gone unanswered.
constexpr int first_waits_per_timeout = 2 << tries;

constexpr const char* resolv_conf = "/etc/resolv.conf";

std::filesystem::file_time_type resolv_conf_time() {
  std::error_code absent;
  return std::filesystem::last_write_time(resolv_conf, absent);
}

std::string without_trailing_dot(const std::string& name) {
  return name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0));
}

Result<Answer> answer_of(const std::string& host, int status, const ares_addrinfo* found) {
  Answer answer{.lifetime = std::chrono::hours(1)};
  for (const auto* node = found == nullptr ? nullptr : found->nodes; node != nullptr;
       node = node->ai_next) {
    answer.addresses.push_back(from_native(*node->ai_addr).ip);
    answer.lifetime = std::min(answer.lifetime, std::chrono::seconds(node->ai_ttl));
  }
  for (const auto* alias = found == nullptr ? nullptr : found->cnames; alias != nullptr;
       alias = alias->next) {
    if (alias->alias != nullptr)
      answer.lifetime = std::min(answer.lifetime, std::chrono::seconds(alias->ttl));
  }
  if (!answer.addresses.empty()) return answer;
  return Refusal{Reason::upstream_dns,
                 fmt::format("cannot resolve {}: {}", host,
                             ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status))};
}

// The kubelet writes a sidecar's hosts file from the pod's name and `hostAliases`. Both are the
// choice of whoever is to be confined.
bool is_hosts_file_the_workloads() {
  std::string first_line;
  std::getline(std::ifstream("/etc/hosts"), first_line);
  return secure_getenv("POSTERN_POD") != nullptr &&
         first_line.starts_with("# Kubernetes-managed hosts file");
}

}  // namespace

class Resolver::Thread {
 public:
  struct Question {
    std::string name;
    IpAddress source;
    Deliver deliver;
    std::weak_ptr<void> caller;  // Expires when nobody waits for the answer.
  };

  Thread(const std::vector<SocketAddress>& servers, const Limits& limits)
      : timeout_(limits.dns_timeout), shares_(limits.max_lookups_per_source) {
    for (const auto& server : servers) servers_.push_back(server.text());
    if (const int status = open_channel(); status != ARES_SUCCESS)
      throw std::runtime_error(
          fmt::format("cannot set up the resolver: {}", ares_strerror(status)));
  }

  ~Thread() {
    thread_.stop();
    thread_.join();
    channel_.reset();
  }

  void resolve(Question question) {
    asio::post(thread_, [this, question = std::move(question)]() mutable {
      follow_resolv_conf();
      ask(std::move(question));
    });
  }

 private:
  // A name that has been sent, and is not answered yet.
  struct Lookup {
    IpAddress payer;
    std::vector<Question> questions;
  };

  // One of c-ares's, which closes it.
  struct Socket {
    struct Interest {
      bool is_wanted = false;
      bool is_awaited = false;
    };
    asio::posix::stream_descriptor descriptor;
    Interest read;
    Interest write;
  };

  struct Query {
    Thread& thread;
    std::string name;                     // As it was asked for.
    std::vector<std::string> candidates;  // Those that are left.
    Deadline deadline;
  };

  // c-ares reads the system's servers only here.
  int open_channel() {
    const auto written = resolv_conf_time();
    ares_options options{.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                         .timeout = static_cast<int>(
                             std::max<std::int64_t>(timeout_.count() / first_waits_per_timeout, 1)),
                         .tries = tries,
                         .sock_state_cb = on_socket,
                         .sock_state_cb_data = this};
    // An empty list of domains, because ares_getaddrinfo() ignores ARES_FLAG_NOSEARCH.
    ares_channel channel = nullptr;
    std::string only_dns = "b";
    options.lookups = only_dns.data();
    const int status = ares_init_options(&channel, &options,
                                         ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                                             ARES_OPT_SOCK_STATE_CB | ARES_OPT_DOMAINS |
                                             (ignores_hosts_file_ ? ARES_OPT_LOOKUPS : 0));
    if (status != ARES_SUCCESS) return status;
    opened_for_ = written;
    search_ = SearchList::of_system();
    channel_.reset(channel);
    return servers_.empty() ? status
                            : ares_set_servers_ports_csv(channel, join(servers_, ",").c_str());
  }

  // As when a laptop joins another network.
  void follow_resolv_conf() {
    if (!servers_.empty() || resolv_conf_time() == opened_for_) return;
    // With no descriptor to read it by, c-ares would settle for a server on loopback.
    if (!std::ifstream(resolv_conf) || open_channel() != ARES_SUCCESS) return;
    std::vector<std::string> unanswered;
    unanswered.reserve(waiting_.size());
    for (const auto& [host, lookup] : waiting_) unanswered.push_back(host);
    for (const auto& host : unanswered) start_query(host);
  }

  static void on_socket(void* data, ares_socket_t number, int readable, int writable) {
    Thread& self = *static_cast<Thread*>(data);
    auto& socket = self.sockets_[number];
    if (!socket) socket = std::make_shared<Socket>(asio::posix::stream_descriptor(self.thread_));
    socket->read.is_wanted = readable != 0;
    socket->write.is_wanted = writable != 0;
    if (readable == 0 && writable == 0) {
      socket->descriptor.release();
      self.sockets_.erase(number);
      return;
    }
    // If epoll has no room for it, its queries time out.
    if (error_code error; !socket->descriptor.is_open()) socket->descriptor.assign(number, error);
    self.await(socket, &Socket::read);
    self.await(socket, &Socket::write);
  }

  void await(const std::shared_ptr<Socket>& socket, Socket::Interest Socket::* which) {
    Socket::Interest& interest = (*socket).*which;
    if (!interest.is_wanted || std::exchange(interest.is_awaited, true)) return;
    const bool is_read = which == &Socket::read;
    using Base = asio::posix::descriptor_base;
    socket->descriptor.async_wait(
        is_read ? Base::wait_read : Base::wait_write, [=, this, &interest](error_code error) {
          interest.is_awaited = false;
          if (error || !interest.is_wanted) return;
          const int number = socket->descriptor.native_handle();
          ares_process_fd(channel_.get(), is_read ? number : ARES_SOCKET_BAD,
                          is_read ? ARES_SOCKET_BAD : number);
          await(socket, which);
        });
  }

  static void on_answer(void* data, int status, int /*timeouts*/, ares_addrinfo* found) {
    std::unique_ptr<Query> query(static_cast<Query*>(data));
    const auto answer = answer_of(without_trailing_dot(query->name), status, found);
    if (found != nullptr) ares_freeaddrinfo(found);
    if (status == ARES_EDESTRUCTION) return;
    // Its tries end before the limit does, and with no address at all the rest is worth waiting.
    if (status == ARES_ETIMEOUT && !answer && Clock::now() < query->deadline)
      return send(std::move(query));
    query->candidates.erase(query->candidates.begin());
    if (!answer && status != ARES_ETIMEOUT && !query->candidates.empty())
      return send(std::move(query));
    query->thread.finish(query->name, answer);
  }

  void finish(const std::string& name, const Result<Answer>& answer) {
    const auto lookup = waiting_.extract(name);
    shares_.give_back(lookup.mapped().payer);
    for (const Question& question : lookup.mapped().questions) question.deliver(answer);
    // Not from inside c-ares, which may answer before it has returned.
    if (!queues_.empty()) asio::post(thread_, [this] { start_queued(); });
  }

  void ask(Question question) {
    const IpAddress source = question.source;
    const bool may_start = (shares_.has_room_for(source) && !queues_.contains(source)) ||
                           waiting_.contains(question.name) ||
                           is_in_hosts_file(without_trailing_dot(question.name));
    if (may_start) return start(std::move(question));
    queues_[source].push_back(std::move(question));
  }

  void start(Question question) {
    const std::string name = question.name;
    const auto [lookup, is_new] = waiting_.try_emplace(name, Lookup{question.source});
    lookup->second.questions.push_back(std::move(question));
    if (!is_new) return;
    shares_.take(lookup->second.payer);
    start_query(name);
    keep_time();
  }

  void start_queued() {
    for (auto& [source, queue] : queues_) {
      for (; !queue.empty() && shares_.has_room_for(source); queue.pop_front()) {
        if (!queue.front().caller.expired()) start(std::move(queue.front()));
      }
    }
    std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
  }

  // A name that has been sent keeps its place in the share, so leaving buys a source no more.
  void forget_departed() {
    const auto has_left = [](const Question& question) { return question.caller.expired(); };
    for (auto& [name, lookup] : waiting_) std::erase_if(lookup.questions, has_left);
    for (auto& [source, queue] : queues_) std::erase_if(queue, has_left);
    start_queued();
  }

  bool is_in_hosts_file(const std::string& host) const {
    if (ignores_hosts_file_) return host == "localhost";
    hostent* found = nullptr;
    if (ares_gethostbyname_file(channel_.get(), host.c_str(), AF_UNSPEC, &found) != ARES_SUCCESS)
      return false;
    ares_free_hostent(found);
    return true;
  }

  void start_query(const std::string& name) {
    auto candidates =
        name.ends_with('.') ? std::vector{without_trailing_dot(name)} : search_.candidates(name);
    if (candidates.size() > 1 && is_in_hosts_file(name)) candidates = {name};
    send(std::make_unique<Query>(*this, name, std::move(candidates), Clock::now() + timeout_));
  }

  static void send(std::unique_ptr<Query> query) {
    // Sorting would connect a datagram socket to each address before the rules have seen it.
    const ares_addrinfo_hints hints{
        .ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    std::string host = query->candidates.front();
    if (query->thread.ignores_hosts_file_ && host == "localhost") host = "127.0.0.1";
    auto* channel = query->thread.channel_.get();
    ares_getaddrinfo(channel, host.c_str(), nullptr, &hints, on_answer, query.release());
  }

  // c-ares tries again, and gives up, only when it is called.
  void keep_time() {
    if (waiting_.empty() || std::exchange(is_timing_, true)) return;
    timer_.expires_after(tick);
    timer_.async_wait([this](error_code /*never cancelled*/) {
      is_timing_ = false;
      ares_process_fd(channel_.get(), ARES_SOCKET_BAD, ARES_SOCKET_BAD);
      forget_departed();
      keep_time();
    });
  }

  asio::thread_pool thread_{1};
  asio::steady_timer timer_{thread_};
  bool is_timing_ = false;
  const bool ignores_hosts_file_ = is_hosts_file_the_workloads();
  Duration timeout_;
  std::vector<std::string> servers_;
  SearchList search_;
  std::filesystem::file_time_type opened_for_;
  std::unique_ptr<ares_channeldata, void (*)(ares_channel)> channel_{nullptr, ares_destroy};
  std::map<int, std::shared_ptr<Socket>> sockets_;
  std::map<std::string, Lookup> waiting_;
  LookupShares shares_;
  std::map<IpAddress, std::deque<Question>> queues_;  // Past their source's share.
};

Resolver::Resolver(const std::vector<SocketAddress>& servers, const Limits& limits)
    : thread_(std::make_unique<Thread>(servers, limits)) {}
Resolver::~Resolver() = default;

Task<Result<Answer>> Resolver::resolve(std::string host, IpAddress source) {
  const auto caller = std::make_shared<bool>();
  co_return co_await await_callback<Result<Answer>>([&](Deliver deliver) {
    thread_->resolve({std::move(host), source, std::move(deliver), caller});
  });
}

}  // namespace postern
