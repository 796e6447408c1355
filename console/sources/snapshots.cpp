#include "console/sources/snapshots.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

namespace postern::console {
namespace {

constexpr std::size_t max_loaded_snapshots = 32;

// The console would read its own standard input, or wait for a writer.
void refuse_pipes(const Flags& flags) {
  for (const char* name : {"--config", "--policy", "--inference-routes", "--capsule"}) {
    if (!flags.contains(name)) continue;
    for (const std::string& path : flags.at(name)) {
      std::error_code missing;
      const bool is_descriptor =
          path.starts_with("/dev/fd/") || path.starts_with("/proc/") || path == "/dev/stdin";
      if (is_descriptor || std::filesystem::is_other(path, missing))
        throw std::runtime_error(fmt::format("its {} was a pipe, and cannot be read again", name));
    }
  }
}

}  // namespace

Flags rule_flags_of(const Instance& instance) {
  Flags flags = instance.flags;
  for (const char* name : {"--audit-log", "--name"}) flags.erase(name);
  return flags;
}

std::shared_ptr<const Snapshot> Snapshots::of(const Instance& instance) {
  if (instance.flags.empty()) throw std::runtime_error("its policy is not known");
  const Flags flags = rule_flags_of(instance);
  const std::lock_guard lock(mutex_);
  const auto is_unchanged = [](const Input& input) { return Input::of(input.path) == input; };
  if (const auto known = loaded_.find(flags);
      known != loaded_.end() && std::ranges::all_of(known->second->inputs, is_unchanged))
    return known->second;
  refuse_pipes(flags);
  Diagnostics diagnostics;
  if (auto snapshot = load_snapshot(flags, diagnostics)) {
    if (loaded_.size() >= max_loaded_snapshots) loaded_.clear();
    return loaded_[flags] = std::move(snapshot);
  }
  for (const Diagnostic& diagnostic : diagnostics.sorted()) {
    if (diagnostic.severity == Diagnostic::Severity::error)
      throw std::runtime_error(diagnostic.text());
  }
  throw std::runtime_error("its files are not valid; `postern check` says why");
}

const Workload& workload_named(const Snapshot& snapshot, std::string_view name) {
  for (const Workload& workload : snapshot.workloads) {
    if (workload.name == name || workload.kind == Workload::Kind::only_one) return workload;
  }
  throw std::runtime_error(fmt::format("the configuration has no workload '{:.60}'", name));
}

}  // namespace postern::console
