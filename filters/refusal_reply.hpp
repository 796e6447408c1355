// What a refused client is told.
#pragma once

#include "filters/filter.hpp"

namespace postern {

// An audit record's id, as the log and the reply show it.
std::string format_id(std::uint64_t id);

// "postern: " and the message, made printable.
std::string client_message(const Refusal& refusal);

// The JSON members "reason", "policy" and "id". `policy` may be empty.
std::string refusal_members(const Refusal& refusal, std::string_view policy, std::uint64_t id);

// The reply for a request of which only the head is known: in the form of the protocol that a
// filter recognises there, and otherwise in JSON.
Reply refusal_reply(const Request& request, const ErrorReport& error);

// Adds the reason where every client can find it.
Reply with_reason(Reply reply, const Refusal& refusal);

}  // namespace postern
