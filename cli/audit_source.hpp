// Where `log` and `suggest` take their records from: a file, a project's runs, or a server.
#pragma once

#include "advisor/audit/reader.hpp"
#include "cli/project_scope.hpp"

namespace postern {

// The log file, --workload, and the flags that find a server.
std::vector<Option> audit_source_options();

// Failures throw std::runtime_error.
class AuditSource {
 public:
  explicit AuditSource(const Arguments& arguments);

  // The project that the records are of. A log file that is named in its folder counts as its own.
  const std::optional<ProjectScope>& scope() const { return scope_; }
  // The flags that were given, and the configuration of that project if they name none.
  Flags flags() const;
  // With --follow it returns only if the server stops.
  void read(const OnRecord& on_record) const;

 private:
  const Arguments& arguments_;
  std::optional<ProjectScope> scope_;
};

}  // namespace postern
