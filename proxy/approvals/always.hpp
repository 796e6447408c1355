// An answer for good: the rule that it adds to the user's own files.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "advisor/suggest/scopes.hpp"
#include "config/edited_file.hpp"

namespace postern::approvals {

// It reads each policy once, so keep it no longer than one listing or one answer. Both functions
// throw std::runtime_error, which says why there is no such rule.
class RuleWriter {
 public:
  std::string rule_for(const Question& question);

  struct Written {
    std::filesystem::path file;
    std::string rule;
  };
  Written write(const Question& question);

 private:
  struct Loaded {
    std::vector<EditedFile> files;
    std::vector<PolicyText> texts;
    std::shared_ptr<const Policy> policy;
  };
  const Loaded& load(const std::vector<std::string>& paths);

  std::map<std::vector<std::string>, Loaded> loaded_;
};

}  // namespace postern::approvals
