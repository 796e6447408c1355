#include "filters/mcp/own_path.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/enforce.hpp"
#include "filters/http/event_reader.hpp"

namespace postern::mcp {
namespace {

class NoBody final : public Body {
 public:
  explicit NoBody(Body& /*source*/) {}
  Result<Piece> take() override { return Piece::end(); }
};

// As Starlette sends a client from /mcp to /mcp/, and back.
bool redirects_to_itself(const Call& call, const Response& response) {
  if (response.headers.count("location") != 1) return false;
  const std::string_view location = *response.headers.get("location");
  const auto url = Url::parse(location);
  const auto bare = [](std::string_view target) {
    auto [path, query] = cut(target, '?');
    if (path.ends_with('/')) path.remove_suffix(1);
    return std::pair(path, query);
  };
  return bare(url ? std::string_view(url->target) : location) == bare(call.request.target);
}

}  // namespace

bool is_own_path(const Selection& selection) {
  return std::ranges::any_of(selection.covering, [](const Endpoint* endpoint) {
    const std::string_view path = endpoint->path.pattern();
    return endpoint->protocol == Protocol::mcp && !path.empty() && !contains(path, "**");
  });
}

std::optional<Refusal> keep_to_event_stream(const Call& call, Response& response, BodyPipe& body) {
  const int kind = response.status / 100;
  if (kind == 2 && response.headers.count("content-type") == 1 &&
      is_event_stream(*response.headers.get("content-type")))
    return std::nullopt;
  const bool is_redirect = kind == 3 && redirects_to_itself(call, response);
  if ((kind == 2 && response.status != 204) || (kind == 3 && !is_redirect)) {
    return enforce(call, call.info, {.endpoint = call.selection.endpoint},
                   fmt::format("GET {}, whose answer is no event stream and whose mcp "
                               "endpoint has no 'path' without '**',",
                               call.target.path));
  }
  if (!are_rules_enforced(call)) return std::nullopt;
  response.headers.remove_if([&](Header header) {
    return !list_has("www-authenticate,allow,retry-after,date,mcp-session-id", header.name) &&
           !(is_redirect && iequals(header.name, "location"));
  });
  if (response.has_body && !response.is_interim()) {
    response.set_body_length(0);
    body.add<NoBody>();
  }
  return std::nullopt;
}

}  // namespace postern::mcp
