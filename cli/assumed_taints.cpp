#include "cli/assumed_taints.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/taints.hpp"
#include "policy/taint_set.hpp"

namespace postern {

Option taint_option() {
  return {"--taint", "NAME", "Decide as if the workload had this taint; repeatable",
          Option::Count::any};
}

TaintSet assumed_taints(const Arguments& arguments) {
  TaintSet taints;
  for (const std::string& list : arguments.all("--taint")) {
    for (const std::string_view written : split(list, ',')) {
      const auto name = taint_name(trim(written));
      if (!name) throw std::runtime_error(fmt::format("--taint: {}", taint_name_rule));
      add_to(taints, {*name});
    }
  }
  return taints;
}

void warn_of_unknown_taints(const TaintSet& taints, const Workload& workload, const Source& source,
                            Diagnostics& diagnostics) {
  if (taints.empty()) return;
  const TaintSet possible = possible_taints(workload);
  const std::vector<std::string_view> known(possible.begin(), possible.end());
  for (const std::string& name : without(taints, possible)) {
    diagnostics.warn(source, fmt::format("no `taints` of the policy names '{}'{}", name,
                                         did_you_mean(name, known)));
  }
}

}  // namespace postern
