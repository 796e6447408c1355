// What a refused client is told.
#pragma once

#include "base/json/write.hpp"
#include "filters/filter.hpp"

namespace postern {

// An audit record's id, as the log and the reply show it.
std::string format_id(std::uint64_t id);

// "postern: " and the message, made printable. If a person could lift it, also how to ask.
std::string client_message(const Refusal& refusal);

// "reason", "id" and, if an entry decided, "policy".
boost::json::object refusal_members(const ErrorReport& error);
Reply json_reply(int status, const boost::json::value& body);

// The reply for a request of which only the head is known: in the form of the protocol that a
// filter recognises there, and otherwise in JSON.
Reply refusal_reply(const Request& request, const ErrorReport& error);

// Adds the reason where every client can find it.
Reply with_reason(Reply reply, const Refusal& refusal);

}  // namespace postern
