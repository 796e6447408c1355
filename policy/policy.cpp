#include "policy/policy.hpp"

#include <algorithm>
#include <set>

namespace postern {

Policy::Policy(PolicyParts parts) : parts_(std::move(parts)) {
  std::sort(parts_.middlewares.begin(), parts_.middlewares.end(),
            [](const Middleware& a, const Middleware& b) { return a.order < b.order; });
  std::set<std::string> paths;
  std::set<std::string> taints(parts_.taints.begin(), parts_.taints.end());
  for (auto& entry : parts_.entries) {
    taints.insert(entry.tolerates.begin(), entry.tolerates.end());
    for (auto& endpoint : entry.endpoints) {
      endpoint.entry = &entry;
      index_.add(endpoint);
    }
    for (const auto& binary : entry.binaries) {
      if (!binary.glob && binary.path.starts_with('/')) paths.insert(binary.path);
      if (!binary.sha256.empty()) pinned_.push_back(binary);
    }
  }
  binary_paths_.assign(paths.begin(), paths.end());
  named_taints_.assign(taints.begin(), taints.end());
}

std::vector<const Middleware*> Policy::middlewares_for(std::string_view host) const {
  std::vector<const Middleware*> stages;
  for (const Middleware& stage : parts_.middlewares) {
    if (stage.selects(host)) stages.push_back(&stage);
  }
  return stages;
}

bool Policy::pins(std::string_view path) const {
  return std::ranges::any_of(pinned_, [&](const Binary& binary) {
    return binary.glob ? binary.glob->matches(path) : binary.path == path;
  });
}

}  // namespace postern
