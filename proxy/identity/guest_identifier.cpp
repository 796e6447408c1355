#include "proxy/identity/guest_identifier.hpp"

#include "proxy/identity/inspector.hpp"
#include "proxy/identity/netlink.hpp"
#include "proxy/identity/procfs.hpp"
#include "proxy/net/loop_thread.hpp"
#include "sandbox/guest/claims.hpp"

namespace postern {
namespace {

// A file that has changed since the guest started it gets no stamp, and so meets no pin.
Executable on_host(const confine::ClaimedExecutable& claimed, int monitor) {
  const auto stamp = stamp_seen_by(monitor, claimed.path);
  const bool is_same = stamp && stamp->size == claimed.size &&
                       stamp->changed_seconds == claimed.changed_seconds &&
                       stamp->changed_nanoseconds == claimed.changed_nanoseconds;
  return {claimed.path, monitor, is_same ? *stamp : FileStamp{}};
}

class GuestIdentifier final : public Identifier {
 public:
  explicit GuestIdentifier(const IdentifierNeeds& needs)
      : claims_(*needs.sandbox.claims),
        conntrack_(needs.sandbox.conntrack),
        inspector_(needs.snapshot.settings.limits, needs.metrics) {}

  Task<Caller> identify(Flow flow, Policies policies) override {
    auto process = co_await await_callback<ProcessInfo>([&](auto deliver) {
      thread_.post([this, flow, deliver = std::move(deliver)] { deliver(claimed_for(flow)); });
    });
    Caller caller =
        co_await inspector_.caller_of(std::move(process), std::move(policies), flow.peer.ip);
    caller.pid = 0;  // It was QEMU's.
    co_return caller;
  }
  std::string_view name() const override { return "guest"; }

 private:
  ProcessInfo claimed_for(const Flow& flow) {
    const SocketAddress source = conntrack_.true_source(flow.peer, flow.local).value_or(flow.peer);
    const confine::Claim claim = claims_.take(source.port);
    const int monitor = claims_.monitor;
    ProcessInfo process{.why_unknown = claim.why_unknown, .view = view_of(monitor)};
    for (const auto& one : claim.executables) process.executables.push_back(on_host(one, monitor));
    return process;
  }

  confine::Claims& claims_;
  Conntrack conntrack_;
  Inspector inspector_;
  LoopThread thread_;
};

}  // namespace

std::unique_ptr<Identifier> make_guest_identifier(const IdentifierNeeds& needs) {
  return std::make_unique<GuestIdentifier>(needs);
}

}  // namespace postern
