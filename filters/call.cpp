#include "filters/call.hpp"

namespace postern {

std::string_view name_of(Decision decision) {
  switch (decision) {
    case Decision::allow: return "allow";
    case Decision::deny: return "deny";
    case Decision::audit: return "audit";
  }
  __builtin_unreachable();
}

std::string_view StreamInfo::policy() const {
  return verdict.endpoint == nullptr ? std::string_view() : verdict.endpoint->entry->key;
}

void StreamInfo::set_refusal(Refusal why) {
  if (is_denial(why.reason)) {
    decision = Decision::deny;
  } else if (refusal) {
    return;  // The rule that audit mode let pass matters more than how the request then fared.
  }
  refusal = std::move(why);
}

}  // namespace postern
