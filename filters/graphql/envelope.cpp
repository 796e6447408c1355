#include "filters/graphql/envelope.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <openssl/sha.h>

#include "base/text.hpp"
#include "filters/http/charset.hpp"
#include "filters/http/escape.hpp"

namespace postern::graphql {
namespace {

constexpr std::string_view keys[] = {"query",      "operationName", "variables", "extensions", "id",
                                     "documentId", "queryId",       "doc_id",    "operationId"};
enum Key : std::uint8_t { document, operation_name, variables, extensions, first_id };

// A request's values, in the order of `keys`.
using Texts = std::array<std::optional<std::string_view>, std::size(keys)>;

// Servers stop reading at some number, most often 1000, and would miss what comes after.
constexpr std::size_t max_parameters = 256;

// The key that some server would file a parameter under. Rack, PHP and Express read brackets as
// nesting, and PHP drops leading spaces.
std::optional<std::size_t> key_meant_by(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of(" +[]"), name.size()));
  name = name.substr(0, name.find_first_of("[]"));
  for (std::size_t key = 0; key < std::size(keys); ++key) {
    if (json::could_mean(name, keys[key])) return key;
  }
  return std::nullopt;
}

// Apollo's hash, and the other two that Hot Chocolate reads.
Result<std::vector<std::string>> persisted_hashes(json::Value extensions) {
  if (!extensions.text().empty()) return malformed("'extensions' is not a JSON object");
  const auto persisted = extensions.find("persistedQuery");
  if (!persisted) return persisted.error();
  const auto hashes = persisted->find_all({"sha256Hash", "sha1Hash", "md5Hash"});
  if (!hashes) return hashes.error();
  std::vector<std::string> texts;
  for (const json::Value hash : *hashes) {
    if (!hash) continue;
    if (hash.text().empty()) return malformed("'sha256Hash' is not a hash");
    texts.emplace_back(hash.text());
  }
  return texts;
}

std::string sha256_of(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

Result<Envelope> assemble(const Texts& texts, json::Value variables, json::Value extensions) {
  auto hashes = persisted_hashes(extensions);
  if (!hashes) return hashes.error();
  Envelope envelope{texts[document].value_or(""), texts[operation_name].value_or(""), variables,
                    std::move(*hashes)};
  bool has_id = false;
  for (const auto& id : std::span(texts).subspan(first_id)) {
    if (!id) continue;
    if (has_id) return malformed("the request has more than one of id, documentId and queryId");
    has_id = true;
    if (!id->empty()) envelope.persisted_keys.emplace_back(*id);
  }
  if (envelope.document.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    envelope.document = {};
    if (envelope.persisted_keys.empty())
      return malformed("the request has no GraphQL query, and names no persisted one");
  } else if (!envelope.persisted_keys.empty()) {
    const std::string own = sha256_of(envelope.document);
    std::erase_if(envelope.persisted_keys, [&](const std::string& key) {
      return iequals(key, own) || iequals(key, "sha256:" + own);
    });
  }
  return envelope;
}

std::optional<Refusal> check_content_type(const Headers& headers) {
  if (headers.count("content-type") > 1) return malformed("Content-Type is repeated");
  const std::string type = lowercase(headers.get("content-type").value_or(""));
  if (contains(type, "multipart/")) return malformed("a multipart GraphQL request is not read");
  return json::check_charset(headers);
}

std::optional<std::string_view> key_in(std::span<const QueryParameter> query) {
  for (const auto& parameter : query) {
    if (const auto key = key_meant_by(parameter.name)) return keys[*key];
  }
  return std::nullopt;
}

// A `;` matters only in a pair where either way of splitting finds a GraphQL key.
std::optional<Refusal> check_separators(const Request& request) {
  for (const std::string_view pair : split(cut(request.target, '?').second, '&')) {
    if (contains(pair, ";") && key_in(parse_query_at_semicolons(pair)))
      return malformed("some servers split a query string at ';', so it must be written as %3B");
  }
  return std::nullopt;
}

}  // namespace

Result<Envelope> read_envelope(json::Value object) {
  if (!object.is_object()) return malformed("a GraphQL request is not a JSON object");
  const auto values = object.find_all(keys);
  if (!values) return values.error();
  Texts texts;
  std::array<std::string, std::size(keys)> spelled;  // An id may be a number.
  for (std::size_t key = 0; key < texts.size(); ++key) {
    const json::Value value = (*values)[key];
    if (!value || value.is_null() || key == variables || key == extensions) continue;
    if (!value.is_string() && key < first_id)
      return malformed(fmt::format("'{}' is not a string", keys[key]));
    if (value.is_string() && !value.is_exact())
      return malformed(fmt::format("'{}' has half a surrogate pair", keys[key]));
    if (!value.is_string()) spelled[key] = value.json();
    texts[key] = value.is_string() ? value.text() : std::string_view(spelled[key]);
  }
  return assemble(texts, (*values)[variables], (*values)[extensions]);
}

Result<Envelope> read_envelope(std::span<const QueryParameter> query,
                               std::vector<json::Document>& parsed) {
  if (query.size() > max_parameters)
    return malformed(fmt::format("the URL has more than {} parameters", max_parameters));
  Texts texts;
  for (const auto& [name, value] : query) {
    const auto key = key_meant_by(name);
    if (!key) continue;
    if (!value.is_readable) {
      return malformed(fmt::format(
          "the parameter '{}' holds a bad percent escape, a NUL or invalid UTF-8", keys[*key]));
    }
    if (texts[*key] || name != keys[*key]) {
      return malformed(
          fmt::format("the parameter '{}' is repeated, or written in another way", keys[*key]));
    }
    texts[*key] = value;
  }
  std::array<json::Value, first_id> values;
  for (const Key key : {variables, extensions}) {
    if (texts[key].value_or("").empty()) continue;
    auto one = json::Document::parse(*texts[key], keys[key]);
    if (!one) return one.error();
    values[key] = parsed.emplace_back(std::move(*one)).root();
  }
  return assemble(texts, values[variables], values[extensions]);
}

std::optional<Refusal> check_head(const Call& call) {
  const Request& request = call.request;
  if (request.is_upgrade && !request.is_websocket())
    return malformed("GraphQL cannot be judged after an upgrade to another protocol");
  if (request.is_upgrade)
    return malformed("GraphQL over a WebSocket needs an endpoint with 'protocol: websocket'");
  if (auto refusal = check_separators(request)) return refusal;
  if (request.method == "GET") {
    if (request.has_body) return malformed("a GraphQL GET request cannot have a body");
    return std::nullopt;
  }
  if (request.method != "POST") return malformed("a GraphQL request must be a GET or a POST");
  if (const auto key = key_in(call.target.query)) {
    return malformed(fmt::format(
        "a GraphQL POST request has '{}' in its URL, which servers may prefer to the body", *key));
  }
  return check_content_type(request.headers);
}

// RFC 9110, section 7.8: a server may ignore Upgrade, and then sees an ordinary GET.
std::optional<Refusal> check_handshake(const Call& call) {
  if (const auto key = key_in(call.target.query)) {
    return malformed(fmt::format(
        "the handshake has '{}' in its URL, which a server may run as a GraphQL GET request",
        *key));
  }
  return check_separators(call.request);
}

std::optional<Refusal> check_form_reading(const Headers& headers, std::string_view body) {
  const auto type = without_parameters(headers.get("content-type").value_or(""));
  if (iequals(type, "application/json")) return std::nullopt;
  for (std::size_t at = 0; (at = body.find_first_of("&;")) != std::string_view::npos;) {
    body.remove_prefix(at + 1);
    const auto name = body.substr(0, body.find_first_of("=&;"));
    if (const auto key = key_meant_by(percent_decode_leniently(name))) {
      return malformed(fmt::format(
          "read as a form, the body has another '{}'; send it as application/json", keys[*key]));
    }
  }
  return std::nullopt;
}

}  // namespace postern::graphql
