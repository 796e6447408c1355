#include "filters/masking/masking.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "filters/http/negotiation.hpp"
#include "filters/masking/masked_body.hpp"
#include "filters/masking/scanned_body.hpp"
#include "filters/response_coding.hpp"

namespace postern {
namespace {

constexpr std::size_t max_stacked_codings = 2;
// Servers put these in Content-Encoding by mistake, for a body that is not coded at all.
constexpr std::string_view not_codings = "none, utf-8, utf8, binary, 8bit, 7bit, aws-chunked";

bool is_grpc(const Head& head) {
  const auto type = head.headers.get("content-type").value_or("");
  return cut(cut(type, ';').first, '+').first == "application/grpc";
}

void mask_fields(const Masks& masks, Headers& headers) {
  if (!masked(masks, headers.bytes())) return;
  for (std::size_t index = 0; index < headers.size(); ++index) {
    if (const auto value = masked(masks, headers[index].value)) headers.set_value(index, *value);
  }
  headers.remove_if([&](Header header) { return masked(masks, header.name).has_value(); });
}

Refusal unsearchable(std::string_view why) {
  return {Reason::upstream_protocol,
          "the response cannot be searched for a secret: " + std::string(why) +
              "; `mask: false` on the credential would let it pass"};
}

std::optional<std::vector<Coding>> real_codings_of(const Headers& headers) {
  const bool is_mislabelled = headers.count("content-encoding") == 1 &&
                              list_has(not_codings, headers.get("content-encoding").value_or(""));
  return is_mislabelled ? std::vector<Coding>() : codings_of(headers);
}

bool starts_at_first_byte(const Response& response) {
  return response.status != 206 ||
         lowercase(response.headers.get("content-range").value_or("")).starts_with("bytes 0-");
}

std::optional<Refusal> mask_body(const Call& call, Response& response, BodyPipe& body,
                                 const Masks& masks) {
  if (is_grpc(response)) {
    if (auto refusal = decode_response(response, body, call.exchange)) return refusal;
    response.content_length.reset();
    body.add<MaskedGrpc>(masks, coding_named(response.headers.get("grpc-encoding").value_or("")),
                         call.exchange);
    return std::nullopt;
  }
  const auto codings = real_codings_of(response.headers);
  if (!codings || codings->size() > max_stacked_codings)
    return unsearchable("its Content-Encoding is not one or two of gzip, deflate, br and zstd");
  if (codings->size() == 1 && client_would_decode(call.request, response, codings->front())) {
    if (auto refusal = decode_response(response, body, call.exchange)) return refusal;
  } else if (!codings->empty()) {
    if (!starts_at_first_byte(response))
      return unsearchable("it is a range of a compressed body that lacks the start");
    response.headers.remove("accept-ranges");
    body.add<ScannedBody>(masks, *codings, response.content_length, call.exchange);
    return std::nullopt;
  }
  body.add<MaskedBody>(masks, response.content_length);
  return std::nullopt;
}

class Masking : public Filter {
  ResponseStep on_response(const Call& call, Attempt& attempt, Response& response,
                           BodyPipe& body) override {
    masks_ = &attempt.masks();
    if (masks_->empty()) return Continue{};
    mask_fields(*masks_, response.headers);
    if (masked(*masks_, response.reason_phrase)) response.reason_phrase.clear();
    if (response.is_websocket()) {
      body.add<MaskedWebSocket>(*masks_);
    } else if (response.is_upgrade) {
      body.add<MaskedStream>(*masks_);
    } else if (response.has_body && !response.is_interim()) {
      if (auto refusal = mask_body(call, response, body, *masks_)) return std::move(*refusal);
    }
    return Continue{};
  }

  void on_response_trailers(Headers& trailers) override { mask_fields(*masks_, trailers); }

  const Masks* masks_ = nullptr;  // Of the attempt that is being answered.
};

// Asks the origin not to compress in ways that would hide a secret.
void ask_for_readable_response(Attempt& attempt) {
  accept_only_decodable(attempt);
  if (attempt.head().is_upgrade) attempt.edit_head().headers.remove("sec-websocket-extensions");
  if (attempt.head().headers.has("grpc-accept-encoding"))
    attempt.edit_head().headers.set("grpc-accept-encoding", "identity");
}

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    return !context.snapshot.settings.credentials.empty();
  }

  std::unique_ptr<Filter> make(const Call& /*call*/) const override {
    return std::make_unique<Masking>();
  }

  ResponseStage response_stage() const override { return ResponseStage::masking; }
};

}  // namespace

const FilterFactory& masking_filter() {
  static const Factory factory;
  return factory;
}

void mask(Attempt& attempt, const std::shared_ptr<const SecretPatterns>& patterns) {
  Masks& masks = attempt.masks();
  if (masks.empty()) ask_for_readable_response(attempt);
  if (std::ranges::find(masks, patterns) == masks.end()) masks.push_back(patterns);
}

}  // namespace postern
