// What a policy allows by now, of what older records say was refused.
#pragma once

#include <map>

#include "advisor/audit/record.hpp"
#include "policy/verdict.hpp"

namespace postern::suggest {

class Granted {
 public:
  explicit Granted(const Policy& policy);

  // As the server would admit the record's caller, through its ancestors and links too.
  Result<Admission> admission(const AuditRecord& record, const Authority& authority) const;

 private:
  const Policy& policy_;
  std::multimap<std::string, std::string, std::less<>> links_;  // By the file that they lead to.
};

// Whether a rule allows this operation type or method, with this field, tool or prompt if any.
bool allows_call(const Endpoint& endpoint, std::string_view call, std::string_view name);

}  // namespace postern::suggest
