// A whole policy, compiled. It never changes, so every thread may read it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "policy/host_index.hpp"
#include "policy/model.hpp"

namespace postern {

struct QuietRule;

// What the files said, merged.
struct PolicyParts {
  std::vector<Entry> entries;
  std::vector<Middleware> middlewares;
  Confinement confinement;
  std::vector<std::shared_ptr<const QuietRule>> quiet;
  TaintSet taints;  // Those that a workload has from its start.
};

class Policy {
 public:
  explicit Policy(PolicyParts parts = {});

  const std::vector<Entry>& entries() const { return parts_.entries; }
  // In the order in which they run.
  const std::vector<Middleware>& middlewares() const { return parts_.middlewares; }
  std::vector<const Middleware*> middlewares_for(std::string_view host) const;
  const Confinement& confinement() const { return parts_.confinement; }
  const auto& quiet() const { return parts_.quiet; }
  const TaintSet& taints() const { return parts_.taints; }
  // Every one that it gives or tolerates.
  const TaintSet& named_taints() const { return named_taints_; }
  const HostIndex& index() const { return index_; }
  // The binary paths that are not globs, any of which may be a symbolic link.
  const std::vector<std::string>& binary_paths() const { return binary_paths_; }
  // Whether a binary with a `sha256` fits this path.
  bool pins(std::string_view path) const;

 private:
  PolicyParts parts_;
  HostIndex index_;
  std::vector<std::string> binary_paths_;
  std::vector<Binary> pinned_;
  TaintSet named_taints_;
};

}  // namespace postern
