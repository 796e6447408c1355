#include "sandbox/project/variables.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "policy/authority.hpp"
#include "sandbox/program.hpp"

namespace postern {
namespace {

void define_text(Variables& variables, const std::string& name, std::string_view value) {
  variables[name + ".json"] = json_string(value);
  if (is_alnum_or(value, "-_./:@+~%=")) variables[name] = value;
}

}  // namespace

void define(Variables& variables, const std::string& name, std::string_view value) {
  const auto url = Url::parse(value);
  if (!url) return define_text(variables, name, value);
  const auto place = url->authority.substr(url->authority.rfind('@') + 1);
  const auto server = Authority::parse(place, default_port(url->secure));
  if (!server) return;
  define_text(variables, name,
              fmt::format("{}://{}{}", url->secure ? "https" : "http", place, url->target));
  define_text(variables, name + ".host", server->host);
  define_text(variables, name + ".port", std::to_string(server->port));
  define_text(variables, name + ".path", url->target);
}

std::string glob_quoted(std::string_view text) {
  std::string glob;
  for (const char c : text) glob.append(contains("*?[]{},\\", {&c, 1}) ? "\\" : "").push_back(c);
  return glob;
}

std::string list_of(const std::vector<std::string>& items) {
  std::vector<std::string> quoted;
  quoted.reserve(items.size());
  for (const auto& item : items) quoted.push_back(json_string(item));
  return "[" + join(quoted, ", ") + "]";
}

std::optional<std::string> expand(std::string_view text, const Variables& variables) {
  std::string result;
  for (auto at = text.find("${"); at != std::string_view::npos; at = text.find("${")) {
    const auto [name, rest] = cut(text.substr(at + 2), '}');
    const auto found = variables.find(name);
    if (found == variables.end()) return std::nullopt;
    result.append(text.substr(0, at)).append(found->second);
    text = rest;
  }
  return result.append(text);
}

std::string expand_lines(std::string_view text, const Variables& variables) {
  std::string result;
  while (!text.empty()) {
    const auto [line, rest] = cut(text, '\n');
    if (const auto filled = expand(line, variables)) result.append(*filled).push_back('\n');
    text = rest;
  }
  return result;
}

std::optional<std::string> ask(const RecipeVariable& variable, const Variables& variables) {
  std::vector<std::string> words;
  for (const auto& word : variable.command) {
    auto filled = expand(word, variables);
    if (!filled) return variable.fallback;
    words.push_back(std::move(*filled));
  }
  const auto result = run_program(std::move(words));
  if (!result || !result->succeeded) return variable.fallback;
  std::string value;
  if (variable.match.empty()) {
    value = trim(cut(result->output, '\n').first);
  } else {
    RE2::PartialMatch(result->output, RE2(variable.match), &value);
  }
  return value.empty() ? variable.fallback : value;
}

}  // namespace postern
