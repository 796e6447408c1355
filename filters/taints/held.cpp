#include "filters/taints/held.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/taints.hpp"
#include "filters/enforce.hpp"
#include "policy/taint_set.hpp"

namespace postern {

std::string describe_cause(const Taint& taint) {
  if (taint.request.empty()) return "a policy's top-level `taints`";
  if (taint.method.empty())
    return fmt::format("a tunnel to {}:{}, request {}", taint.host, taint.port, taint.request);
  return fmt::format("{} {}{}, request {}", taint.method, taint.host, taint.path, taint.request);
}

HeldTaints::HeldTaints(const Context& context) : starting_(starting_taints(context.workload)) {
  if (context.state != nullptr && context.state->parts.taints != nullptr)
    saved_ = context.state->parts.taints->held();
  if (saved_) {
    for (const Taint& taint : *saved_) names_.push_back(taint.name);
  }
  add_to(names_, starting_);
  add_to(names_, context.workload.assumed_taints);
}

TaintSet HeldTaints::known_to(const Policy& ceiling) const {
  return common_to(names_, ceiling.named_taints());
}

Refusal HeldTaints::refusal(std::string_view sentence, const TaintSet& among,
                            const TaintSet& tolerated) const {
  if (std::ranges::count(names_, unreadable_taints) > 0)
    return {Reason::tainted, "the workload's taints cannot be read, and postern's log says why"};
  const TaintSet closing = without(among, tolerated);
  const std::string& name = closing.empty() ? among.front() : closing.front();
  std::string message = fmt::format("{} the taint '{}'", sentence, name);
  if (saved_ && std::ranges::count(*saved_, name, &Taint::name) > 0) {
    message += ", which the workload got from " +
               describe_cause(*std::ranges::find(*saved_, name, &Taint::name));
  } else if (std::ranges::count(starting_, name) > 0) {
    message += ", which the workload got from " + describe_cause({});
  }
  return {Reason::tainted, std::move(message)};
}

Step HeldTaints::refuse_or_ask(const Call& call, Refusal refusal) const {
  if (std::ranges::count(names_, unreadable_taints) > 0) return refusal;
  return ask_person(call, std::move(refusal), "tainted:" + join(names_, ","));
}

}  // namespace postern
