// What `postern allow URL` grants.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "filters/approvals/model.hpp"

namespace postern::approvals {

// Whether the word can only be meant as the id of a question.
bool is_meant_as_id(std::string_view word);

// `target` is an http, https or tcp URL, or one without its scheme. Without methods it is for
// reading, and without a path for all paths. Throws std::runtime_error.
std::vector<Scope> scopes_for(std::string_view target, const std::vector<std::string>& methods,
                              const std::string& binary);

}  // namespace postern::approvals
