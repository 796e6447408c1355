// GraphQL requests. What is forwarded is read again by counting brackets, which shares no code with
// the parser that judged it.
#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "filters/http/websocket_frame.hpp"
#include "test/fuzz/passage.hpp"

namespace postern::fuzz {
namespace {

const std::shared_ptr<const Snapshot>& snapshot() {
  static const auto made = snapshot_of(R"(
  - path: /graphql
    protocol: graphql
    persisted_queries: allow_registered
    graphql_persisted_queries: {saved: {operation_type: query, fields: [me]}}
    rules:
      - allow: &read {operation_type: query}
      - allow: &open {operation_type: mutation, fields: [open], arguments: {repo: acme}}
    deny_rules: &deny [{operation_type: query, fields: [key]}]
  - path: /ws
    protocol: websocket
    rules: [allow: {method: GET, path: /ws}, allow: *read, allow: *open]
    deny_rules: *deny)");
  return made;
}

using Tokens = std::vector<std::string_view>;

std::size_t token_size(std::string_view text) {
  if (text.starts_with('"')) {
    const std::string_view quote = text.starts_with(R"(""")") ? R"(""")" : "\"";
    std::size_t at = quote.size();
    while (at < text.size() && !text.substr(at).starts_with(quote)) {
      const bool escapes =
          text[at] == '\\' && (quote.size() == 1 || text.substr(at + 1, 3) == quote);
      at += escapes ? 1 + quote.size() : 1;
    }
    return at + quote.size();
  }
  if (text.starts_with("...") || text.starts_with("\uFEFF")) return 3;
  if (text.starts_with('#')) return text.find_first_of("\r\n");
  const bool is_number = is_digit(text[0]) || text[0] == '-';
  const auto end = std::ranges::find_if_not(text, [&](char c) {
    return is_alnum(c) || c == '_' || (is_number && (c == '.' || c == '+' || c == '-'));
  });
  return std::max<std::size_t>(end - text.begin(), 1);
}

Tokens tokens_of(std::string_view text) {
  Tokens tokens;
  while (!text.empty()) {
    const auto token = text.substr(0, token_size(text));
    text.remove_prefix(token.size());
    if (!contains(" \t\r\n,#\xef", token.substr(0, 1))) tokens.push_back(token);
  }
  return tokens;
}

// One operation of a document that is valid, as a server would run it.
class Execution {
 public:
  Execution(std::string_view document, json::Value variables, Dialect dialect)
      : tokens_(tokens_of(document)), variables_(variables), dialect_(dialect) {}

  void check(std::string_view name) {
    std::vector<std::size_t> operations;
    for (std::size_t at = 0; at < tokens_.size(); at = after(selections_of(at))) {
      if (token(at).starts_with('"')) ++at;  // A description.
      if (token(at) == "fragment") {
        fragments_.emplace(token(at + 1), selections_of(at));
      } else if (name.empty() || (token(at) != "{" && token(at + 1) == name)) {
        operations.push_back(at);
      }
    }
    require(operations.size() == 1, "there is no doubt about which operation runs");
    operation_ = operations.front();
    check_selections(selections_of(operation_));
  }

 private:
  std::string_view token(std::size_t at) const {
    require(at < tokens_.size(), "a document that is forwarded is complete");
    return tokens_[at];
  }

  // Past one token, or all of what it opens.
  std::size_t after(std::size_t at) const {
    int depth = 0;
    do {
      depth += int{contains("{[(", token(at))} - int{contains("}])", token(at))};
      ++at;
    } while (depth > 0);
    return at;
  }

  std::size_t selections_of(std::size_t at) const {
    while (token(at) != "{") at = after(at);
    return at;
  }

  void check_selections(std::size_t opener) {
    if (!visited_.insert(opener).second) return;
    for (std::size_t at = opener + 1; token(at) != "}";) {
      if (token(at) == "@") {
        at += 2;
      } else if (token(at) == "(" || token(at) == "{") {
        at = after(at);
      } else if (token(at) != "...") {
        at += token(at + 1) == ":" ? 2 : 0;
        check_field(at++);
      } else if (token(at + 1) == "on" || token(at + 1) == "@" || token(at + 1) == "{") {
        check_selections(selections_of(at));
        at = after(selections_of(at));
      } else {
        check_selections(fragments_.at(token(at + 1)));
        at += 2;
      }
    }
  }

  void check_field(std::size_t field) const {
    if (token(operation_) == "query" || token(operation_) == "{")
      return require(token(field) != "key", "a query does not read what is denied");
    require(token(operation_) == "mutation" && token(field) == "open" && token(field + 1) == "(",
            "only the write that is allowed runs");
    std::size_t repos = 0;
    for (std::size_t at = field + 2; token(at) != ")"; at = after(at)) {
      if (token(at) != "repo" || token(at + 1) != ":") continue;
      check_repo(at + 2);
      ++repos;
    }
    require(repos > 0, "the write names its repository");
  }

  void check_repo(std::size_t value) const {
    for (std::size_t at = value, end = after(value); at < end; ++at) {
      if (token(at) == "$") {
        check_variable(token(++at));
      } else if (!contains("[]", token(at)) && !contains(token(at), "\\")) {
        require_equal(trim(replaced(token(at), "\"", "")), "acme", "the argument is allowed");
      }
    }
  }

  void check_variable(std::string_view name) const {
    if (const json::Value given = dialect_.find(variables_, name)) {
      const std::string others = replaced(given.json(), R"("acme")", "");
      return require(others.find_first_not_of("[,]") == std::string::npos,
                     "the variable is allowed");
    }
    std::size_t at = operation_;
    while (token(at) != "$" || token(at + 1) != name) ++at;
    for (++at; token(at) != "="; ++at) require(token(at) != "$", "the variable has a default");
    check_repo(at + 1);
  }

  Tokens tokens_;
  json::Value variables_;
  Dialect dialect_;
  std::map<std::string_view, std::size_t> fragments_;
  std::set<std::size_t> visited_;
  std::size_t operation_ = 0;
};

std::string quoted(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (is_control(c) || c == '"' || c == '\\') {
      out += fmt::format("\\u{:04x}", int{c});
    } else {
      out += c;
    }
  }
  return out + '"';
}

// The JSON object that a server makes of a URL's parameters.
std::string object_of(std::string_view query) {
  const auto keys = split("query variables extensions operationName id documentId queryId", ' ');
  std::vector<std::string> members;
  for (const auto pair : split(query, '&')) {
    const auto name = percent_decode_leniently(replaced(cut(pair, '=').first, "+", " "));
    const auto value = percent_decode_leniently(replaced(cut(pair, '=').second, "+", " "));
    // A server ignores other parameters, which may hold bytes that JSON cannot.
    const auto is_named = [&](std::string_view key) { return iequals(key, name); };
    if ((!is_utf8(name) || !is_utf8(value)) && std::ranges::none_of(keys, is_named)) continue;
    const bool is_json = (name == "variables" || name == "extensions") && !value.empty();
    members.push_back(fuzz::quoted(name) + ":" + (is_json ? value : fuzz::quoted(value)));
  }
  return "{" + join(members, ",") + "}";
}

void check_envelope(json::Value envelope, Dialect dialect) {
  const auto find = [&](std::string_view key) { return dialect.find(envelope, key); };
  if (const auto document = find("query").text(); !trim(document).empty())
    return Execution(document, find("variables"), dialect).check(find("operationName").text());
  const auto hash = dialect.find(dialect.find(find("extensions"), "persistedQuery"), "sha256Hash");
  for (const json::Value key : {hash, find("id"), find("documentId"), find("queryId")})
    require(key.text().empty() || key.text() == "saved", "only a registered query is named");
}

// The outcome, less the path.
std::string check_request(Sent sent) {
  const bool is_coded = sent.head.headers.has("content-encoding");
  Passage passage(snapshot(), std::move(sent));
  if (!passage.is_allowed()) {
    const Reply reply = passage.refusal_reply();
    require(reply.head.headers.get("content-type") != "application/json" ||
                json::Document::parse(reply.body),
            "a refusal is valid JSON");
  } else if (const Request& head = passage.forwarded_head(); !is_coded || head.method == "GET") {
    const auto document =
        json::Document::parse(head.method == "GET" ? object_of(cut(head.target, '?').second)
                                                   : drain(passage.forwarded_body()));
    require(document.has_value(), "what is forwarded is JSON");
    for (const Dialect dialect : dialects) {
      for (const json::Value envelope : each_of(document->root()))
        check_envelope(envelope, dialect);
    }
  }
  return passage.outcome();
}

bool passes_over_websocket(std::string_view payload) {
  std::string frame;
  websocket::append_frame(frame, websocket::Opcode::text,
                          fmt::format(R"({{"type":"subscribe","id":"1","payload":{}}})", payload),
                          websocket::Mask{});
  Passage passage(snapshot(), upgrade_to("/ws", frame));
  Response response = switching_protocols();
  Arrival silence("", Split::whole);
  passage.respond(response, silence);
  const std::string forwarded = drain(passage.forwarded_body());  // Under another mask.
  return forwarded.size() == frame.size() && forwarded[0] == frame[0];
}

void check_document(std::string_view document) {
  const auto envelope_of = [](std::string_view text) {
    return fmt::format(R"({{"query":{},"variables":{{"a":"acme","b":"evil"}}}})",
                       fuzz::quoted(text));
  };
  const auto post = [&](std::string_view text) {
    return Sent::parse("POST /graphql\ncontent-type: application/json\n\n" + envelope_of(text));
  };
  const std::string outcome = check_request(post(document));
  if (outcome.starts_with("deny malformed_request")) return;
  require(passes_over_websocket(envelope_of(document)) == outcome.starts_with("allow"),
          "a WebSocket changes no decision");
  std::string respelled;
  for (const auto token : tokens_of(document)) respelled.append(token).append(",#}\r");
  require_equal(Passage(snapshot(), post(respelled)).outcome(), outcome,
                "commas and comments change no decision");
}

// A request, or only a document.
const FuzzTarget graphql("graphql", [](std::string_view input) {
  if (!input.starts_with("POST ") && !input.starts_with("GET ")) return check_document(input);
  check_request(Sent::parse(input));
});

}  // namespace
}  // namespace postern::fuzz
