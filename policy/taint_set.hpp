// Sets of taints' names, and the entries of a policy that give or tolerate them.
#pragma once

#include <optional>
#include <string_view>

#include "policy/admission.hpp"

namespace postern {

void add_to(TaintSet& set, const TaintSet& more);
TaintSet without(const TaintSet& set, const TaintSet& others);
TaintSet common_to(const TaintSet& set, const TaintSet& other);
bool tolerates(const TaintSet& tolerated, const TaintSet& taints);

// A name as it is compared, which is in lower case. Nothing if it cannot be one.
std::optional<std::string> taint_name(std::string_view written);
constexpr std::string_view taint_name_rule =
    "a taint's name has up to 63 letters, digits, '-', '_' and '.'";

// The entries with `taints` that cover this place, for any binary and under any spelling of the
// path. Without a `target`, as for a tunnel, it could be any path.
std::vector<const Entry*> tainting_entries(const Policy& policy, const Authority& authority,
                                           std::optional<std::string_view> target);

// As admit(), had the policy only the entries that tolerate these taints.
std::optional<Admission> admit_tolerant(const Policy& policy, const Caller& caller,
                                        const Authority& authority, const TaintSet& taints);

}  // namespace postern
