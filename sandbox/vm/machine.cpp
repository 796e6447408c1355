#include "sandbox/vm/machine.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "sandbox/guest/relayed_job.hpp"
#include "sandbox/vm/initramfs.hpp"
#include "sandbox/vm/qemu.hpp"
#include "sandbox/vm/shares.hpp"

namespace postern::confine {
namespace {

constexpr std::chrono::seconds kvm_boot_timeout{30};
constexpr std::chrono::seconds emulated_boot_timeout{300};
constexpr std::chrono::seconds clock_interval{5};
constexpr std::size_t kept_console_bytes = 600;

GuestPlan plan_for_guest(const Plan& plan, const std::optional<TerminalPlan>& terminal) {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  GuestPlan guest{plan, terminal, name.data()};
  guest.plan.view = guest_view(plan);
  guest.plan.account.is_other_user = true;
  return guest;
}

}  // namespace

VirtualMachine::VirtualMachine(const fs::path& kernel_file, const Plan& plan,
                               const fs::path& run_folder, const fs::path& cache)
    : uses_kvm_(uses_kvm()), terminal_(plan_terminal()), errors_(duplicate(STDERR_FILENO)) {
  const Kernel kernel = find_kernel(kernel_file);
  // A link among its modules would bring any of the host's files into the guest.
  for (const fs::path& path : {kernel.image, kernel.modules}) {
    if (const auto found = resolve(path); !found || touches_any(*found, plan.untrusted))
      throw std::runtime_error(
          path.string() +
          " lies where a sandbox can change it: keep the kernel outside the project");
  }
  write_new_file(run_folder / guest_file::plan, encode(plan_for_guest(plan, terminal_)), 0644);
  auto [link, guests_link] = make_stream_pair();
  auto [console, guests_console] = make_stream_pair();
  console_ = std::move(console);

  Plan monitor = plan;
  monitor.program = find_qemu();
  monitor.words = qemu_words(monitor.program, uses_kvm_, plan.limits);
  monitor.launcher = {};
  monitor.environment = {};
  monitor.limits = {};
  monitor.calls = {};
  monitor.streams = {guests_link.get(), guests_console.get(), guests_console.get()};
  monitor.view = monitor_view(plan.view, monitor.program);
  for (const auto& [name, source] : {std::pair(kernel_name, kernel.image),
                                     {initramfs_name, fs::canonical(initramfs_for(kernel, cache))},
                                     {guest_file::plan, run_folder / guest_file::plan}})
    monitor.view.places[fs::path(machine_folder) / name] = {GrantedPath::Kind::host,
                                                            GrantedPath::Access::read, source};
  if (uses_kvm_)
    monitor.view.places["/dev/kvm"] = {GrantedPath::Kind::device, GrantedPath::Access::write};
  monitor_.emplace(monitor);
  link_.emplace(std::move(link), [this] { return control().make_socket(AF_INET); }, claims_);
}

// Keeps the console from filling up, and the guest's clock right after the host has slept.
void VirtualMachine::tend_guest(const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  const std::stop_callback at_stop(stop, [this] { shutdown(console_.get(), SHUT_RD); });
  for (auto next_time = Clock::now();;) {
    if (timespec now{};
        has_booted_ && Clock::now() >= next_time && clock_gettime(CLOCK_REALTIME, &now) == 0) {
      link_->tell(Message::Kind::clock, encode(now));
      next_time = Clock::now() + clock_interval;
    }
    pollfd event{console_.get(), POLLIN, 0};
    poll(&event, 1, 1000);
    std::array<char, 4096> buffer;
    const ssize_t size = read(console_.get(), buffer.data(), buffer.size());
    if (size == 0 || (size < 0 && errno != EAGAIN)) return;
    console_end_.append(buffer.data(), std::max<ssize_t>(size, 0));
    console_end_.erase(0, console_end_.size() - std::min(console_end_.size(), kept_console_bytes));
  }
}

// Gives the status to end with, if a signal has asked for that first.
std::optional<int> VirtualMachine::await_boot(std::jthread& tending) {
  using namespace std::chrono;
  const auto deadline =
      steady_clock::now() + (uses_kvm_ ? kvm_boot_timeout : emulated_boot_timeout);
  while (steady_clock::now() < deadline) {
    std::array<pollfd, 2> events{
        {{link_->notes().descriptor(), POLLIN, 0}, {control().signals().get(), POLLIN, 0}}};
    poll(events.data(), events.size(), 1000);
    const auto signal = read_signal(control().signals());
    if (signal && signal->number != SIGWINCH && signal->number != SIGCONT &&
        signal->number != SIGTSTP)
      return W_EXITCODE(0, signal->number);
    if (events[0].revents == 0) continue;
    if (const auto note = link_->notes().receive(); note && note->word == Word::ready)
      return std::nullopt;
    break;
  }
  control().end();
  tending = {};
  std::ranges::replace_if(console_end_, is_control, ' ');
  throw std::runtime_error(
      fmt::format("the virtual machine did not boot{}: {}", uses_kvm_ ? " under KVM" : "",
                  console_end_.empty() ? "it gave no sign of life" : trim(console_end_)));
}

int VirtualMachine::run(const FileGuard& guard, const std::function<void()>& when_ready) {
  using Stream = Opening::Kind;
  claims_.monitor = control().await_command(guard);
  when_ready();
  std::map<Stream, Descriptor> streams;
  for (const Stream kind : streams_of(terminal_)) streams[kind] = link_->take_stream(kind);
  const std::jthread linking([this](const std::stop_token& stop) { link_->run(stop); });
  std::jthread tending([this](const std::stop_token& stop) { tend_guest(stop); });
  control().channel().send(Word::go);
  if (const auto status = await_boot(tending)) {
    control().end();
    return *status;
  }

  RelayedJob job(
      {[this](CaughtSignal signal) { link_->tell(Message::Kind::signal, encode(signal)); },
       [this](const winsize& size) { link_->tell(Message::Kind::resize, encode(size)); }},
      std::move(streams[Stream::terminal]));
  std::optional<Pump> input;
  std::vector<Pump> outputs;
  if (!terminal_) input.emplace(duplicate(STDIN_FILENO), std::move(streams[Stream::input]));
  if (!terminal_)
    outputs.emplace_back(std::move(streams[Stream::output]), duplicate(STDOUT_FILENO));
  if (streams[Stream::errors])
    outputs.emplace_back(std::move(streams[Stream::errors]), std::move(errors_));
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  link_->tell(Message::Kind::go, encode(now));
  has_booted_ = true;
  let_go_of(STDIN_FILENO);
  let_go_of(STDOUT_FILENO);

  const int status = control().follow(job, link_->notes(), guard);
  // Whatever else the guest says is dropped, and cannot hold up the link's thread.
  shutdown(link_->notes().descriptor(), SHUT_RD);
  link_->multiplexer().finish_streams();
  job.finish();
  for (Pump& output : outputs) output.await_end();
  control().end();
  return status;
}

}  // namespace postern::confine
