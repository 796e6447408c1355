// An endpoint's `access`, `rules`, `deny_rules` and `ask_rules`.
#pragma once

#include "config/field.hpp"
#include "policy/model.hpp"

namespace postern {

enum class Access : std::uint8_t { read_only, read_write, full };

// For a pattern that no canonical path can match. True if it is one.
bool warn_of_dead_path(const Field& field, const Glob& glob);

std::optional<Access> read_access(const Field& field);
std::optional<OperationType> read_operation_type(const Field& field);

// Both need the endpoint's protocol and options to be known already.
void add_preset(Access access, const Source& source, Endpoint& endpoint);
void read_rules(const Field& field, Endpoint& endpoint);

}  // namespace postern
