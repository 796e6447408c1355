// gRPC's methods are paths, which the rest filter judges. This only tells a client of a refusal.
#include "base/percent_encode.hpp"
#include "base/text.hpp"
#include "filters/refusal_reply.hpp"

namespace postern {
namespace {

// A response of trailers only, which gRPC-Web reads too. Clients make UNAVAILABLE of a 502 or 504.
std::optional<Reply> grpc_reply(const Request& request, const Refusal& refusal) {
  const std::string type = lowercase(request.headers.get("content-type").value_or(""));
  if (!is_denial(refusal.reason) || !type.starts_with("application/grpc")) return std::nullopt;
  // Clients drop a response whose metadata passes 8 KiB.
  constexpr std::size_t max_sentence_bytes = 1024;
  std::string message;
  append_percent_encoded(message, client_message(refusal).substr(0, max_sentence_bytes),
                         [](char c) { return is_ascii(c) && c != '%'; });
  const bool is_web = type.starts_with("application/grpc-web");
  Reply reply = Reply::of(200, is_web ? "application/grpc-web" : "application/grpc", "");
  reply.head.headers.add("grpc-status", "7");  // PERMISSION_DENIED
  reply.head.headers.add("grpc-message", trim(message));
  return reply;
}

class Factory final : public FilterFactory {
  bool has_part(const Context& /*context*/) const override { return false; }

  std::optional<Reply> format_error(const Request& request,
                                    const ErrorReport& error) const override {
    return grpc_reply(request, error.refusal);
  }
};

}  // namespace

const FilterFactory& grpc_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
