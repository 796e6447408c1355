// The `approvals` key. docs/reference/approvals.md describes it.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace postern {

class Field;

struct ApprovalSettings {
  bool is_on = true;
  Duration hold = std::chrono::seconds(60);
  std::vector<std::string> notify;  // A program and its first arguments. Empty for none.
};

const ApprovalSettings& approval_settings(const Settings& settings);
void read_approvals(const Field& field, Settings& settings);

}  // namespace postern
