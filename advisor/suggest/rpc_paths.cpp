#include "advisor/suggest/rpc_paths.hpp"

#include "base/text.hpp"

namespace postern::suggest {
namespace {

constexpr std::string_view protocol_words = "graphql,graphiql,gql,mcp,rpc,jsonrpc,xmlrpc";

// Whether one of its runs of letters is in the list, as "graphql" is one of /api/graphql.json.
bool has_word(std::string_view text, std::string_view words) {
  std::string spaced(text);
  std::ranges::replace_if(spaced, [](char c) { return !is_alnum(c) || is_digit(c); }, ' ');
  return std::ranges::any_of(split(spaced, ' '),
                             [&](auto word) { return !word.empty() && list_has(words, word); });
}

bool is_version(std::string_view segment) {
  return segment.size() > 1 && to_lower(segment[0]) == 'v' && is_digit(segment[1]);
}

// One address for a whole service: /, /api, /v1/query, or a node's /v3/KEY.
bool names_no_resource(std::string_view path) {
  constexpr std::size_t shortest_key = 20;
  return std::ranges::all_of(split(path, '/'), [](std::string_view segment) {
    return segment.empty() || is_version(segment) || list_has("api,query,sse,message", segment) ||
           (segment.size() >= shortest_key && is_alnum_or(segment, "-_"));
  });
}

}  // namespace

bool may_be_rpc(const AuditRecord& record, std::string_view path) {
  if (!record.looks_like.empty()) return true;
  if (path.ends_with('/')) path.remove_suffix(1);
  const auto last = path.substr(path.rfind('/') + 1);
  if (!iequals(record.method, "POST")) return list_has(protocol_words, last);
  // A repository may have any name.
  if (last.starts_with("git-") || path.ends_with("/info/lfs/objects/batch")) return false;
  if (has_word(last, protocol_words)) return true;
  // --learn has read the body of what it let through, and found no such protocol.
  if (record.decision == "audit") return false;
  return has_word(path, protocol_words) || has_word(record.host, protocol_words) ||
         names_no_resource(path);
}

}  // namespace postern::suggest
