// A request that was refused before its body was read has no protocol in its record. A REST rule
// for a GraphQL, MCP or JSON-RPC path would allow every operation there, so such paths are known by
// the record's `looks_like`, or else guessed from the address.
#pragma once

#include "advisor/audit/record.hpp"

namespace postern::suggest {

// `path` is canonical.
bool may_be_rpc(const AuditRecord& record, std::string_view path);

}  // namespace postern::suggest
