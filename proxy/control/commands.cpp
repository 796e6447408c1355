#include "proxy/control/commands.hpp"

#include <algorithm>

#include <sys/socket.h>

#include "base/text.hpp"
#include "filters/approvals/question.hpp"
#include "proxy/control/approval_commands.hpp"
#include "proxy/control/description.hpp"
#include "proxy/state/approval_service.hpp"
#include "proxy/state/workload_states.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds client_timeout{60};
constexpr std::size_t max_line_bytes = std::size_t{64} << 10;

Task<> reload(const ControlContext& context, const ControlRequest& request) {
  const auto report = co_await await_callback<ReloadReport>(
      [&](auto deliver) { context.reloader.request(std::move(deliver)); });
  request.stream.write(report.is_whole() ? "ok\n" : "no\n");
  for (const auto& line : report.lines) request.stream.write(printable(line) + "\n");
  if (!report.stale_workloads.empty()) request.stream.write(report.conclusion() + "\n");
}

Task<> take_over(const ControlContext& context, const ControlRequest& request) {
  return context.serve_successor(request);
}

Task<> follow_rules(const ControlContext& context, const ControlRequest& request) {
  return context.serve_predecessor(request);
}

Task<> send_rules(const ControlContext& context, const ControlRequest& request) {
  request.stream.write("ok\n" + context.describe_rules() + "\n");
  co_return;
}

template <bool Follows>
Task<> send_records(const ControlContext& context, const ControlRequest& request) {
  Stream& stream = request.stream;
  stream.write("ok\n");
  std::uint64_t cursor = 0;
  do {
    if (!stream.is_congested()) stream.write(context.audit_log.recent(cursor));
  } while (Follows && co_await stream.fill_by(Clock::now() + tick) == Stream::Read::none_yet);
}

Task<> send_description(const ControlContext& context, const ControlRequest& request) {
  request.stream.write("ok\n" + description_of(*context.snapshot()));
  co_return;
}

Task<> send_accounts(const ControlContext& context, const ControlRequest& request) {
  request.stream.write("ok\n");
  const auto snapshot = context.snapshot();
  for (const Workload& workload : snapshot->workloads)
    request.stream.write(context.workloads.of(workload).account + "\n");
  co_return;
}

Task<> answer_approvals(const ControlContext& context, const ControlRequest& request,
                        std::string_view word) {
  const auto snapshot = context.snapshot();
  std::vector<approvals::ServedWorkload> workloads;
  for (const Workload& workload : snapshot->workloads) {
    const WorkloadState& state = context.workloads.of(workload);
    workloads.push_back({dynamic_cast<approvals::Store*>(state.parts.approvals),
                         {workload.name, state.account, snapshot->settings.project,
                          approval_settings(snapshot->settings).is_on,
                          approvals::own_policy_files(*snapshot, workload)}});
  }
  const auto work = [workloads, word, argument = request.argument, user = request.user] {
    try {
      return "ok\n" + approvals::run_command(workloads, word, argument, user);
    } catch (const std::exception& error) {
      return "no\n" + printable(error.what()) + "\n";
    }
  };
  request.stream.write(co_await await_callback<std::string>([&](auto deliver) {
    context.workloads.approvals().post([work, deliver] { deliver(work()); });
  }));
}

struct ControlCommand {
  std::string_view word;
  Task<> (*run)(const ControlContext& context, const ControlRequest& request);
};

constexpr auto commands = std::to_array<ControlCommand>({
    {"accounts", send_accounts},
    {"allow", [](auto& context, auto& given) { return answer_approvals(context, given, "allow"); }},
    {"approvals",
     [](auto& context, auto& given) { return answer_approvals(context, given, "approvals"); }},
    {"deny", [](auto& context, auto& given) { return answer_approvals(context, given, "deny"); }},
    {"describe", send_description},
    {"follow", send_records<true>},
    {"follow-rules", follow_rules},
    {"log", send_records<false>},
    {"reload", reload},
    {"rules", send_rules},
    {"take-over", take_over},
});

}  // namespace

Task<> serve_control(Descriptor socket, const ControlContext& context) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) co_return;
  Stream stream{AsyncFd(std::move(socket))};
  const Deadline deadline = Clock::now() + client_timeout;
  while (!contains(stream.input(), "\n")) {
    if (stream.input().size() > max_line_bytes ||
        co_await stream.fill_by(deadline) != Stream::Read::more)
      co_return;
  }
  const std::string line(cut(stream.input(), '\n').first);
  stream.consume(line.size() + 1);
  const auto command = std::ranges::find(commands, cut(line, ' ').first, &ControlCommand::word);
  if (command == commands.end()) {
    stream.write("no\nthis server does not know that command\n");
  } else {
    const ControlRequest request{stream, std::string(cut(line, ' ').second), peer.uid};
    co_await command->run(context, request);
  }
  co_await stream.flush(client_timeout);
}

}  // namespace postern
