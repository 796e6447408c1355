// Placeholders in every part of a request, and the echo of their secrets in the response.
#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/placeholder.hpp"
#include "filters/http/escape.hpp"
#include "test/fuzz/passage.hpp"

namespace postern::fuzz {
namespace {

// The marks survive every escaping, and inputs that hold them are passed over.
constexpr std::string_view bound_mark = "Zq7bound";
constexpr std::string_view foreign_mark = "Zq7foreign";
constexpr std::string_view plain_secret = "Zq7bound\"&=+ %41;,x";
constexpr std::string_view slashed_secret = "Zq7bound/../\\?#x";

Grants::value_type grant(const char* name, std::string_view secret, const char* host) {
  Credential credential{.name = name, .from = PlainSource(FromText{Secret(std::string(secret))})};
  credential.bindings.push_back(
      {{.host = host, .ports = {443}, .path = *PathSelector::compile("/v1/**", false)}});
  credential.places = {.headers = {"x-key"}, .cookies = {"a"}, .query = {"a", "b"}};
  for (const auto* start : {"/v1/*", "/v1/**/*"}) {
    const auto pattern = fmt::format("{}{}/**", start, placeholder_prefix);
    credential.places.paths.push_back({*PathSelector::compile(pattern, false)});
  }
  return {name, std::make_shared<const Credential>(std::move(credential))};
}

const std::shared_ptr<const Snapshot>& snapshot() {
  static const auto made = snapshot_of(
      R"(
  - protocol: rest
    access: full
    request_body_credential_rewrite: true)",
      {grant("KEY", plain_secret, "example.test"), grant("KEY-2", slashed_secret, "example.test"),
       grant("OTHER", foreign_mark, "other.test")});
  return made;
}

void check_search(std::string_view text, Escaping place) {
  const auto found = find_placeholders(text, place, snapshot()->workloads.front().credentials);
  require(holds_placeholder(text, place) == !found.empty(),
          "the quick test agrees with the search");
  std::size_t end = 0;
  for (const Placeholder& one : found) {
    require(end <= one.start && one.start < one.end && one.end <= text.size(),
            "placeholders lie one after another in the text");
    end = one.end;
  }
}

// All that an origin could read in it.
std::string spelled_out(const Request& head, std::string_view body = {}) {
  std::string text = head.target + '\n';
  for (const auto [name, value] : head.headers)
    text += fmt::format("{}: {}\n{}\n", percent_encode(name), value,
                        basic_credentials(value).value_or(""));
  return text.append(body);
}

// A value without its texts.
std::string shape_of(json::Value value) {
  std::string shape(1, static_cast<char>('0' + static_cast<int>(value.kind())));
  for (const json::Value item : value.items()) shape += shape_of(item);
  for (const json::Member member : value.members()) shape += shape_of(member.value);
  return shape + ';';
}

void check_head(const Request& sent, const Request& forwarded, std::string_view judged_path) {
  const std::string text = percent_decode_leniently(spelled_out(forwarded));
  for (const auto marker : {"postern-secret-", "openshell:resolve:env:", "OPENSHELL-RESOLVE-ENV-"})
    require(!contains(text, marker), "no placeholder is forwarded in a head");
  for (const Header header : forwarded.headers)
    require(is_field_value(header.value), "a header stays valid");
  if (forwarded.target.size() > Target::max_path_length) return;
  require(Target::parse(forwarded.target).has_value(), "the target stays valid");
  require(std::ranges::count(cut(forwarded.target, '?').second, '&') ==
              std::ranges::count(cut(sent.target, '?').second, '&'),
          "a secret adds no parameter");
  const auto without_secret =
      replaced(forwarded.target, percent_encode(plain_secret, plain_in_segment), "[CREDENTIAL]");
  require_equal(percent_decode_leniently(Target::parse(without_secret)->path),
                percent_decode_leniently(judged_path), "the path is the one that was judged");
}

void check_body(const Sent& sent, const Request& head, std::string_view body) {
  require(head.content_length.value_or(0) == body.size(), "the body is as long as its head says");
  const auto type = sent.head.headers.get("content-type");
  if (sent.head.headers.has("content-encoding")) return;
  if (type == "application/x-www-form-urlencoded") {
    require(std::ranges::count(body, '&') == std::ranges::count(sent.body, '&'),
            "a secret adds no field to a form");
  }
  const auto before = json::Document::parse(sent.body);
  if (type != "application/json" || !before) return;
  const auto after = json::Document::parse(body);
  require(after && shape_of(after->root()) == shape_of(before->root()), "JSON keeps its shape");
}

std::string received_echo(const Sent& sent, std::string_view echo, Split split) {
  Passage passage(snapshot(), sent);
  Response response{{.has_body = true}};
  Arrival arrival(echo, split);
  return drain(*passage.respond(response, arrival));
}

const FuzzTarget placeholders("placeholders", [](std::string_view input) {
  for (const Escaping place : {Escaping::json, Escaping::query}) check_search(input, place);
  const Sent sent = Sent::parse(input);
  if (contains(percent_decode_leniently(spelled_out(sent.head, sent.body)), "Zq7")) return;
  Passage passage(snapshot(), sent);
  require(!contains(passage.outcome(), "Zq7"), "no secret is logged");
  if (!passage.is_allowed())
    return require(!contains(passage.refusal_reply().body, "Zq7"), "no refusal holds a secret");

  const Request& head = passage.forwarded_head();
  const std::string body = drain(passage.forwarded_body());
  check_head(sent.head, head, passage.info().path);
  check_body(sent, head, body);
  const std::string all = spelled_out(head, body);
  require(!contains(all, foreign_mark), "no secret goes to another host");
  if (!contains(all, bound_mark)) return;
  for (const auto [name, value] : head.headers) {
    require(!contains(value, bound_mark) || iequals(name, "cookie") ||
                contains(lowercase(name), "key") || contains(lowercase(name), "token") ||
                iequals(name, "authorization"),
            "no secret goes into a header that is not meant for one");
  }
  for (const std::string& path : paths_read_in(head.target))
    require(path == "/v1" || path.starts_with("/v1/"), "no secret goes to another path");
  const std::string received = received_echo(sent, all, Split::anywhere);
  require(!contains(received, bound_mark), "an echo of the request reveals no secret");
  require_equal(received, received_echo(sent, all, Split::whole), "the split changes nothing");
});

}  // namespace
}  // namespace postern::fuzz
