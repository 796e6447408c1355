// Questions and grants in words. What a workload wrote is printable in all of them.
#pragma once

#include <string>
#include <vector>

#include "filters/approvals/model.hpp"

namespace postern::approvals {

// "curl (from claude)  GET docs.example.test/guide/install". It has no query and no arguments.
std::string summary_of(const Question& question);
// What a grant opens, a line for each part.
std::vector<std::string> opened_by(const Answer& grant);
// The same for an answer for a time.
std::vector<std::string> opened_by(const Question& question);

}  // namespace postern::approvals
