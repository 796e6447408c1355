// From audit records to new texts for a policy and its configuration.
#pragma once

#include "advisor/audit/reader.hpp"
#include "config/load_policy.hpp"
#include "config/snapshot.hpp"

namespace postern {

struct Suggestion {
  std::string policy;                      // The whole of the last file.
  std::vector<std::string> model_callers;  // To add to `inference.binaries`, as YAML scalars.
  std::vector<std::string> notes;          // What was left out, and why.
};

// `policy` is what `files` say, and `inference` may be null. `read` gives each record to its
// argument. Throws std::runtime_error if the refusals are of several workloads.
Suggestion suggest_for(const std::vector<PolicyText>& files, const Policy& policy,
                       const InferenceSettings* inference,
                       const std::function<void(const OnRecord&)>& read);

// The configuration with more `inference.binaries`. Throws std::runtime_error unless that is all
// that changes.
std::string with_model_callers(const std::string& config, const std::vector<std::string>& callers);

}  // namespace postern
