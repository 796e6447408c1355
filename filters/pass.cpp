#include "filters/pass.hpp"

#include <fmt/core.h>

#include "filters/credentials/binding.hpp"
#include "filters/inference/takeover.hpp"
#include "filters/learn/learn.hpp"

namespace postern {

Pass Pass::issue(std::shared_ptr<const Snapshot> snapshot, const Workload& workload, Caller caller,
                 const Authority& authority, bool secure) {
  Destination destination{.authority = authority, .secure = secure, .workload = workload.name};
  auto admission = admit(*workload.policy, caller, authority);
  if (!admission && workload.learn)
    admission = admit_to_learn(*workload.policy, authority, admission.error());
  if (workload.kind == Workload::Kind::strangers) {
    admission =
        Refusal{Reason::workload_unknown,
                fmt::format("{} is not among the sources of any workload", caller.source.text())};
  }
  if (admission && !snapshot->settings.upstream.hosts.contains(authority.host)) {
    destination.addresses = admission->addresses;
    if (auto refusal = destination.addresses->check_unresolved(authority))
      admission = std::move(*refusal);
  }
  return with_takeover({std::move(snapshot), &workload, std::move(caller), std::move(destination),
                        std::move(admission)});
}

std::optional<Refusal> Pass::objection_to(const Pass& older) const {
  if (!admission) return admission.error();
  const auto& before = older.destination.addresses;
  if (!destination.addresses || !before || destination.addresses->covers(*before))
    return std::nullopt;
  return Refusal{Reason::address_not_allowed,
                 fmt::format("fewer addresses are now allowed for {}", destination.authority.host)};
}

StreamInfo Pass::judge_tunnel() const {
  StreamInfo info{.protocol = "tcp"};
  if (!admission) {
    info.set_refusal(admission.error());
    return info;
  }
  info.refusal = admission->waived;
  info.decision = info.refusal ? Decision::audit : Decision::allow;
  info.verdict = {Verdict::Kind::allowed, admission->endpoints.front()};
  if (is(Admission::Mode::inspected) && !admission->is_unlisted) {
    info.set_refusal(malformed(fmt::format("{} is inspected, and these bytes are not HTTP",
                                           destination.authority.text())));
  } else if (auto refusal = check_tunnel(*workload, *admission)) {
    info.set_refusal(std::move(*refusal));
  }
  for (const Middleware* stage : admission->middlewares) {
    if (stage->fail_open) continue;
    info.set_refusal(malformed(
        fmt::format("the middleware '{}' cannot read bytes that are not HTTP", stage->key)));
  }
  return info;
}

}  // namespace postern
