#include "advisor/cases.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/core.h>
#include <simdjson.h>

#include "base/text.hpp"
#include "policy/taint_set.hpp"

namespace postern {
namespace {

namespace dom = simdjson::dom;

constexpr std::size_t max_file_bytes = std::size_t{256} << 20;
constexpr auto known_keys =
    std::to_array<std::string_view>({"id", "policy", "binary", "sha256", "ancestors", "method",
                                     "url", "headers", "body", "note", "expect", "taints"});

struct BadCase : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class T>
T as(dom::element value, std::string_view key, std::string_view kind) {
  T result;
  if (value.get(result) != simdjson::SUCCESS)
    throw BadCase(fmt::format("{}: expected {}", key, kind));
  return result;
}

std::string text_of(dom::element value, std::string_view key) {
  return std::string(as<std::string_view>(value, key, "text"));
}

Decision decision_of(std::string_view word) {
  for (const auto decision : {Decision::allow, Decision::deny, Decision::audit}) {
    if (iequals(word, name_of(decision))) return decision;
  }
  throw BadCase(fmt::format("expect: expected allow, deny or audit, not '{:.60}'", word));
}

void read_member(std::string_view key, dom::element value, const std::filesystem::path& folder,
                 Case& result) {
  Probe& probe = result.probe;
  if (key == "id") result.id = value.is_number() ? simdjson::minify(value) : text_of(value, key);
  if (key == "policy") result.policy = (folder / text_of(value, key)).lexically_normal();
  if (key == "binary") probe.caller.binary = text_of(value, key);
  if (key == "method") probe.method = text_of(value, key);
  if (key == "url") probe.url = text_of(value, key);
  if (key == "body") probe.body = value.is_string() ? text_of(value, key) : simdjson::minify(value);
  if (key == "expect") result.expected = decision_of(text_of(value, key));
  if (key == "sha256") {
    probe.caller.digests = {{"", lowercase(text_of(value, key))}};
    if (!is_sha256(probe.caller.digests.front().second))
      throw BadCase("sha256: expected 64 hexadecimal digits");
  }
  if (key == "ancestors") {
    for (const auto item : as<dom::array>(value, key, "a list"))
      probe.caller.ancestors.push_back(text_of(item, key));
  }
  if (key == "taints") {
    for (const auto item : as<dom::array>(value, key, "a list")) {
      const auto name = taint_name(text_of(item, key));
      if (!name) throw BadCase(fmt::format("taints: {}", taint_name_rule));
      add_to(probe.taints, {*name});
    }
  }
  if (key == "headers") {
    for (const auto field : as<dom::object>(value, key, "an object"))
      probe.headers.add(field.key, text_of(field.value, key));
  }
}

Case read_case(dom::parser& parser, std::string_view line, const Source& source,
               const std::filesystem::path& folder, Diagnostics& diagnostics) {
  if (!trim(line).starts_with('{'))
    throw BadCase("expected a JSON object on each line, with no list, comment or fence around");
  dom::element root;
  if (const auto error = parser.parse(line.data(), line.size()).get(root)) {
    throw BadCase(
        fmt::format("each line must be one JSON object: {}", simdjson::error_message(error)));
  }
  Case result{.source = source,
              .id = fmt::format("line {}", source.line),
              .probe = {.caller = {.identity = Caller::Identity::known, .meets_every_pin = true}}};
  std::set<std::string_view> seen;
  for (const auto [key, value] : as<dom::object>(root, "the case", "a JSON object")) {
    if (std::find(known_keys.begin(), known_keys.end(), key) == known_keys.end()) {
      throw BadCase(fmt::format("unknown key '{:.60}'{}", key, did_you_mean(key, known_keys)));
    }
    if (value.is_null()) continue;
    if (!seen.insert(key).second) throw BadCase(fmt::format("the key '{}' is repeated", key));
    read_member(key, value, folder, result);
  }
  for (const std::string_view key : {"binary", "url", "expect"}) {
    if (!seen.contains(key)) throw BadCase(fmt::format("{}: a value is required", key));
  }
  const Probe& probe = result.probe;
  if (!Url::parse(probe.url))
    throw BadCase(fmt::format("url: '{:.100}' is not an http:// or https:// URL", probe.url));
  // With either, a case that expects `deny` would pass whatever the rules say.
  if (!probe.caller.binary.starts_with('/'))
    diagnostics.warn(source,
                     fmt::format("binary: '{:.60}' is not a full path", probe.caller.binary));
  const auto is_usual = [](char c) { return (c >= 'A' && c <= 'Z') || c == '_' || c == '-'; };
  if (!is_token(probe.method) || !std::ranges::all_of(probe.method, is_usual)) {
    diagnostics.warn(source,
                     fmt::format("method: '{:.60}' is not an HTTP method, such as POST in capitals",
                                 probe.method));
  }
  for (auto& [path, digest] : result.probe.caller.digests) path = result.probe.caller.binary;
  return result;
}

}  // namespace

std::vector<Case> read_cases(const std::filesystem::path& file, Diagnostics& diagnostics) {
  const auto text = read_text_file(file, max_file_bytes, diagnostics);
  if (!text) return {};
  std::vector<Case> cases;
  dom::parser parser;
  Source source = source_named(file.string());
  for (std::string_view line, rest = *text; !rest.empty(); ++source.line) {
    std::tie(line, rest) = cut(rest, '\n');
    try {
      if (line.find_first_not_of(" \t\r") != std::string_view::npos)
        cases.push_back(read_case(parser, line, source, file.parent_path(), diagnostics));
    } catch (const BadCase& error) {
      diagnostics.error(source, error.what());
    }
  }
  if (cases.empty() && diagnostics.errors() == 0)
    diagnostics.error(source_named(file.string()), "the file holds no case");
  return cases;
}

}  // namespace postern
