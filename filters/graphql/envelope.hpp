// What surrounds a GraphQL document: the keys of a JSON object, or the parameters of a URL.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.hpp"
#include "filters/call.hpp"

namespace postern::graphql {

// It has a document, the keys of persisted ones, or both. A server may run any of them.
struct Envelope {
  std::string_view document;
  std::string_view operation_name;
  json::Value variables;
  std::vector<std::string> persisted_keys;  // Without the hash of `document` itself.
};

Result<Envelope> read_envelope(json::Value object);

// `parsed` keeps the JSON of `variables` and `extensions`.
Result<Envelope> read_envelope(std::span<const QueryParameter> query,
                               std::vector<json::Document>& parsed);

// Refuses a head from which a server could take a request other than the one that is judged.
std::optional<Refusal> check_head(const Call& call);

// The same for a WebSocket's handshake.
std::optional<Refusal> check_handshake(const Call& call);

// The same for a JSON body under another content type, which a server may read as a form.
std::optional<Refusal> check_form_reading(const Headers& headers, std::string_view body);

}  // namespace postern::graphql
