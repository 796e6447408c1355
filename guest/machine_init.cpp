#include "guest/machine_init.hpp"

#include <csignal>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/reboot.h>
#include <sys/wait.h>

#include "guest/boot.hpp"
#include "guest/network_relay.hpp"
#include "guest/terminal.hpp"
#include "sandbox/guest/pump.hpp"
#include "sandbox/native/cgroup.hpp"
#include "sandbox/native/job.hpp"
#include "sandbox/native/landlock.hpp"
#include "sandbox/native/steps.hpp"

namespace postern::guest {
namespace {

using namespace confine;

// What the command sent just before its end should still arrive.
constexpr std::chrono::seconds drain_timeout{2};

// A small error is left, so that the clock seldom goes back.
void set_clock(const timespec& time) {
  if (std::abs(std::time(nullptr) - time.tv_sec) > 1) clock_settime(CLOCK_REALTIME, &time);
}

class Supervisor {
 public:
  explicit Supervisor(Descriptor link)
      : host_(std::move(link), Multiplexer::Side::guest,
              {[this](std::string_view bytes) { obey(decode<Message>(bytes)); },
               [this](std::string_view header) {
                 return network_->connect_inside(decode<Opening>(header).port);
               }}) {}

  [[noreturn]] void run() {
    auto guest =
        decode<GuestPlan>(read_whole(fs::path(machine_folder) / guest_file::plan).value_or(""));
    Plan& plan = guest.plan;
    must(sethostname(guest.host_name.data(), guest.host_name.size()), "set the host's name");
    plan.landlock_abi = landlock_abi();
    if (plan.landlock_abi == 0 && plan.needs_landlock)
      throw std::runtime_error(std::string(lacks_landlock));
    for (const auto kind : streams_of(guest.terminal))
      host_.open(encode(Opening{kind}), make_stream(kind, guest));

    sandbox_.emplace(start_first_process(plan, [](std::string_view /*note*/) {}));
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) let_go_of(stream);
    for (const int number : {SIGPIPE, SIGTTOU}) std::signal(number, SIG_IGN);
    const Channel& channel = sandbox_->channel;
    network_.emplace(channel.expect(Word::sockets).descriptors, host_);
    const Cgroup limits(plan.limits, sandbox_->id);
    channel.send(Word::trust);
    command_ = channel.expect(Word::ready).sender;
    network_->start();
    std::thread([this] { host_.run({}); }).detach();
    tell(Message::Kind::ready);
    report_statuses();
  }

 private:
  void tell(Message::Kind kind, std::string payload = {}) {
    host_.send(encode(Message{kind, std::move(payload)}));
  }

  // Gives this side's end. Pipes, since /dev/stdout cannot be opened on a socket.
  Descriptor make_stream(Opening::Kind kind, GuestPlan& guest) {
    if (kind == Opening::Kind::terminal) {
      terminal_ = open_terminal(guest);
      return duplicate(terminal_.get());
    }
    std::array<int, 2> ends{};
    must(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
    const bool is_input = kind == Opening::Kind::input;
    const Descriptor commands(ends[is_input ? 0 : 1]);
    must(fchown(commands.get(), guest.plan.account.user, guest.plan.account.group),
         "hand over a pipe");
    must(dup2(commands.get(), static_cast<int>(kind)), "give the command its streams");
    return Descriptor(ends[is_input ? 1 : 0]);
  }

  void obey(const Message& message) {
    using enum Message::Kind;
    if (message.kind == go || message.kind == clock) set_clock(decode<timespec>(message.payload));
    if (message.kind == go) sandbox_->channel.send(Word::go);
    if (message.kind == host_ports)
      network_->forward(decode<std::set<std::uint16_t>>(message.payload));
    if (message.kind == signal) {
      const auto caught = decode<CaughtSignal>(message.payload);
      kill(caught.is_for_group ? -command_ : command_, caught.number);
    }
    if (message.kind == resize) {
      const auto size = decode<winsize>(message.payload);
      ioctl(terminal_.get(), TIOCSWINSZ, &size);
    }
  }

  [[noreturn]] void report_statuses() {
    std::string status;
    while (true) {
      const auto note = sandbox_->channel.receive();
      status = note ? note->text : std::to_string(W_EXITCODE(0, SIGKILL));
      if (!WIFSTOPPED(std::stoi(status))) break;
      tell(Message::Kind::status, status);
    }
    waitpid(sandbox_->id, nullptr, 0);
    sync();
    host_.drain(drain_timeout);
    tell(Message::Kind::status, status);
    // The host ends the machine.
    while (true) pause();
  }

  Multiplexer host_;
  Descriptor terminal_;
  std::optional<FirstProcess> sandbox_;
  std::optional<NetworkRelay> network_;
  pid_t command_ = 0;
};

}  // namespace

void run_machine() {
  const Descriptor console = duplicate(STDERR_FILENO);
  try {
    // Never destroyed, since its threads go on.
    (new Supervisor(boot()))->run();
  } catch (const std::exception& error) {
    dprintf(console.get(), "%s\n", error.what());
    tcdrain(console.get());
  }
  reboot(RB_AUTOBOOT);
  _exit(own_failure);
}

}  // namespace postern::guest
