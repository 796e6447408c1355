// Deny rules that can never match, and so would leave open what their author means to close. Each
// is a flaw, and gets its `why_dead`, which makes it deny everything.
#pragma once

#include "config/field.hpp"
#include "policy/model.hpp"

namespace postern {

// `item` is what the rule was read from. The endpoint has all else, its allow rules included.
void mark_if_dead(const Field& item, const Endpoint& endpoint, Rule& rule);

// A rule about messages on a rest endpoint lives only beside a websocket endpoint.
void mark_dead_message_rules(std::vector<Entry>& entries, Diagnostics& diagnostics);

}  // namespace postern
