#include "filters/credentials/resigner.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/binding.hpp"
#include "filters/whole_body.hpp"

namespace postern {
namespace {

// Four times the parts in which AWS's own tools upload.
constexpr NeedBody hashed_body{std::size_t{32} << 20, "credential_signing"};
constexpr std::string_view hash_header = "x-amz-content-sha256";
constexpr std::string_view unsigned_payload = "UNSIGNED-PAYLOAD";
constexpr std::string_view unsigned_chunks = "STREAMING-UNSIGNED-PAYLOAD-TRAILER";

const Endpoint* signing_endpoint(const Call& call) {
  const Endpoint* best = nullptr;
  for (const Endpoint* endpoint : call.admission.endpoints) {
    if (endpoint->credentials.signing == Signing::none || !endpoint->path.selects(call.target.path))
      continue;
    if (best == nullptr || endpoint->path.rank() > best->path.rank()) best = endpoint;
  }
  return best;
}

// The one that comes nearest to being bound here, so that a refusal can say what is missing.
std::string choose_credential(const Call& call, std::string_view provider) {
  std::string name;
  std::pair<Reach, bool> best{};
  for (const Grant& grant : call.workload.credentials) {
    if (!grant.second->is_aws()) continue;
    const std::pair fit(reach_of(grant, call),
                        provider == grant.first || provider == grant.second->name);
    if (!name.empty() && fit <= best) continue;
    name = grant.first;
    best = fit;
  }
  return name;
}

// As in s3.eu-west-1.amazonaws.com. A global service has none, and signs for us-east-1.
std::string region_in(std::string_view host) {
  if (!host.ends_with(".amazonaws.com") && !host.ends_with(".amazonaws.com.cn") &&
      !host.ends_with(".api.aws")) {
    return {};
  }
  std::string_view region = "us-east-1";
  for (std::string_view label : split(host, '.')) {
    // The older names: s3-eu-west-1, s3-fips-us-gov-west-1, and s3-external-1 for us-east-1.
    if (label.starts_with("s3-")) {
      label.remove_prefix(label.starts_with("s3-fips-") ? 8 : 3);
      region = "us-east-1";
    }
    if (label.find('-') == 2 && std::ranges::count(label, '-') >= 2 && is_digit(label.back()))
      region = label;
    if (label == "s3") region = "us-east-1";  // What came before was a bucket's name.
  }
  return std::string(region);
}

}  // namespace

bool is_replaced_by_signing(std::string_view header) {
  return iequals(header, "authorization") || iequals(header, "x-amz-security-token");
}

std::unique_ptr<Resigner> Resigner::of(const Call& call) {
  const Endpoint* endpoint = signing_endpoint(call);
  auto claim = sigv4::read_claim(call.request.headers.get("authorization").value_or(""));
  if (endpoint == nullptr && claim.key_id.empty()) return nullptr;
  const auto asked = find_placeholders(claim.key_id, Escaping::text, call.workload.credentials);
  const bool is_named =
      !asked.empty() && asked.front().credential != nullptr && asked.front().credential->is_aws();
  if (endpoint == nullptr && !is_named) return nullptr;

  const CredentialOptions options =
      endpoint == nullptr ? CredentialOptions() : endpoint->credentials;
  if (!options.signing_service.empty()) claim.scope.service = options.signing_service;
  if (!options.signing_region.empty()) claim.scope.region = options.signing_region;
  if (claim.scope.region.empty()) claim.scope.region = region_in(call.admission.authority.host);
  auto resigner = std::make_unique<Resigner>();
  resigner->name_ = is_named ? asked.front().name : choose_credential(call, options.provider);
  resigner->was_asked_for_ = !asked.empty();
  resigner->claim_ = std::move(claim);
  resigner->payload_ = payload_of(call, options.signing);
  return resigner;
}

Resigner::Payload Resigner::payload_of(const Call& call, Signing mode) {
  const std::string_view claimed = call.request.headers.get(hash_header).value_or("");
  if (claimed == unsigned_chunks && mode != Signing::sigv4_body) return Payload::as_claimed;
  // Each chunk's signature was made with the placeholder too.
  if (claimed.starts_with("STREAMING-")) return Payload::unchunked;
  if (mode == Signing::sigv4_body) return Payload::hashed;
  if (mode == Signing::sigv4_no_body || claimed == unsigned_payload) return Payload::left_out;
  const bool is_hash = claimed.size() == 64 && std::ranges::all_of(claimed, is_alnum);
  return is_hash && !call.body.is_rewritten ? Payload::as_claimed : Payload::hashed;
}

Step Resigner::authorize(const Call& call) {
  // Its client waits for the response before it ends the body.
  if (call.request.headers.get(hash_header).value_or("").ends_with("-EVENTS"))
    return malformed("a stream of signed events cannot be signed again");
  // Without a credential, `sign` refuses. Here that would fail a policy's offline tests.
  if (name_.empty() || payload_ == Payload::as_claimed || payload_ == Payload::left_out)
    return Continue{};
  if (!call.body.is_whole || call.body.bytes.size() > hashed_body.limit) return hashed_body;
  if (payload_ == Payload::hashed) {
    hash_ = sigv4::sha256_hex(call.body.bytes);
  } else if (auto plain = sigv4::unchunk(call.body.bytes)) {
    hash_ = sigv4::sha256_hex(plain->payload);
    plain_ = std::make_shared<const sigv4::Unchunked>(std::move(*plain));
  }
  return Continue{};
}

Step Resigner::sign(const Call& call, Attempt& attempt, const Substitution& uses) const {
  if (name_.empty()) {
    return Refusal{Reason::credential_unavailable,
                   fmt::format("the endpoint sets credential_signing, and the workload '{}' has no "
                               "AWS credential",
                               call.workload.name)};
  }
  if (claim_.scope.region.empty())
    return malformed("the request cannot be signed: it names no region; set signing_region");

  Request& head = attempt.edit_head();
  std::string hash(payload_ == Payload::as_claimed
                       ? call.request.headers.get(hash_header).value_or("")
                       : unsigned_payload);
  if (!hash_.empty()) hash = hash_;
  if (payload_ == Payload::unchunked) {
    if (!plain_) return malformed("the body is not valid aws-chunked");
    if (!sigv4::is_as_declared(*plain_, head.headers))
      return malformed("the body does not fit x-amz-decoded-content-length or x-amz-trailer");
    sigv4::describe_unchunked(head, plain_->checksums);
    replace_bytes(attempt, {plain_, &plain_->payload});
  }
  sigv4::sign(head, uses.value_of(*call.workload.credentials.at(name_)), claim_.scope, hash,
              claim_.signed_headers, std::time(nullptr));
  return Continue{};
}

}  // namespace postern
