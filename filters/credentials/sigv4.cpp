#include "filters/credentials/sigv4.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/text.hpp"
#include "filters/http/escape.hpp"

namespace postern::sigv4 {
namespace {

constexpr std::string_view algorithm = "AWS4-HMAC-SHA256";

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string hex(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

template <class Key>
Digest hmac(const Key& key, std::string_view text) {
  Digest digest{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(text), text.size(),
       digest.data(), nullptr);
  return digest;
}

// S3 takes a key as it is. The other services resolve the path, and encode it a second time.
std::string canonical_path(std::string_view path, std::string_view service) {
  if (service == "s3" || service.starts_with("s3-") || service == "s3express")
    return percent_encode(percent_decode_leniently(path), "/");
  std::vector<std::string> segments;
  for (const std::string_view segment : split(path, '/')) {
    if (segment == ".." && !segments.empty()) segments.pop_back();
    if (segment != ".." && segment != "." && !segment.empty())
      segments.push_back(percent_encode(segment));
  }
  return "/" + join(segments, "/") + (!segments.empty() && path.ends_with('/') ? "/" : "");
}

std::string canonical_query(std::string query) {
  std::ranges::replace(query, '+', ' ');
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    const auto [name, value] = cut(pair, '=');
    pairs.emplace_back(percent_encode(percent_decode_leniently(name)),
                       percent_encode(percent_decode_leniently(value)));
  }
  std::ranges::sort(pairs);
  std::string text;
  for (const auto& [name, value] : pairs)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  return text;
}

std::string with_single_spaces(std::string_view value) {
  std::string text;
  for (const char c : trim(value)) {
    const bool is_space = c == ' ' || c == '\t';
    if (!is_space || !text.ends_with(' ')) text += is_space ? ' ' : c;
  }
  return text;
}

std::map<std::string, std::string> signed_fields(const Request& request,
                                                 std::string_view also_signed) {
  const auto wanted = split(also_signed, ';');
  std::map<std::string, std::string> fields{{"host", request.authority}};
  if (request.content_length && request.has_body &&
      std::ranges::count(wanted, "content-length") > 0)
    fields["content-length"] = std::to_string(*request.content_length);
  for (const auto [written, value] : request.headers) {
    const std::string name = lowercase(written);
    const bool is_required =
        name.starts_with("x-amz-") || name == "content-type" || name == "content-md5";
    if (!is_required && std::ranges::count(wanted, name) == 0) continue;
    // These may change on the way, also in postern's own codecs.
    if (name == "expect" || is_hop_by_hop(name)) continue;
    const auto [field, is_new] = fields.try_emplace(name);
    field->second += (is_new ? "" : ",") + with_single_spaces(value);
  }
  return fields;
}

}  // namespace

Claim read_claim(std::string_view authorization) {
  Claim claim;
  const auto [scheme, parameters] = cut(authorization, ' ');
  if (scheme != algorithm) return claim;
  for (const std::string_view parameter : split(parameters, ',')) {
    const auto [name, value] = cut(trim(parameter), '=');
    if (name == "SignedHeaders") claim.signed_headers = value;
    // The key, the day, the region, the service and a constant.
    if (const auto parts = split(value, '/'); name == "Credential" && parts.size() == 5) {
      claim.key_id = parts[0];
      claim.scope = {std::string(parts[2]), std::string(parts[3])};
    }
  }
  return claim;
}

std::string sha256_hex(std::string_view bytes) {
  Digest digest{};
  SHA256(bytes_of(bytes), bytes.size(), digest.data());
  return hex(digest);
}

void sign(Request& request, const SecretValue& keys, const Scope& scope,
          std::string_view payload_hash, std::string_view also_signed, std::time_t now) {
  const std::string moment = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now));
  Headers& headers = request.headers;
  headers.remove("authorization");
  headers.remove("x-amz-security-token");
  headers.set("X-Amz-Date", moment);
  headers.set("X-Amz-Content-SHA256", payload_hash);
  if (!keys.aws_session_token.empty())
    headers.add("X-Amz-Security-Token", keys.aws_session_token.reveal());

  std::vector<std::string> names;
  std::string lines;
  for (const auto& [name, value] : signed_fields(request, also_signed)) {
    names.push_back(name);
    lines += fmt::format("{}:{}\n", name, value);
  }
  const auto [path, query] = cut(request.target, '?');
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, canonical_path(path, scope.service),
                  canonical_query(std::string(query)), lines, join(names, ";"), payload_hash);

  const std::string day = moment.substr(0, 8);
  const Secret seed("AWS4" + std::string(keys.secret.reveal()));
  const Digest key =
      hmac(hmac(hmac(hmac(seed.reveal(), day), scope.region), scope.service), "aws4_request");
  const std::string range = fmt::format("{}/{}/{}/aws4_request", day, scope.region, scope.service);
  const Digest signature =
      hmac(key, fmt::format("{}\n{}\n{}\n{}", algorithm, moment, range, sha256_hex(canonical)));
  headers.add("Authorization",
              fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", algorithm,
                          keys.aws_key_id.reveal(), range, join(names, ";"), hex(signature)));
}

}  // namespace postern::sigv4
