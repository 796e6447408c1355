// From what a person allows for good to the narrowest change of a policy that does so.
#pragma once

#include <string>
#include <vector>

#include "config/load_policy.hpp"
#include "filters/approvals/model.hpp"

namespace postern::suggest {

struct RuleChange {
  std::string rule;  // For a person: the YAML that is added.
  std::size_t file;  // Among the policy's.
  std::string text;  // All of that file, afterwards. Empty unless it was asked for.
};

// `policy` is what `files` say. Throws std::runtime_error, with the reason, if no rule can be added
// that opens this and no more.
RuleChange change_for(const std::vector<PolicyText>& files, const Policy& policy,
                      const approvals::Question& question, bool with_text);

// The same for what a model call lacks, which is a matter of the configuration.
RuleChange change_for_model_calls(const std::string& config, const approvals::Question& question);

}  // namespace postern::suggest
