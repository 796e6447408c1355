#include "sandbox/project/answers.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "policy/address.hpp"
#include "policy/authority.hpp"
#include "sandbox/project/index_page.hpp"

namespace postern {
namespace {

constexpr std::size_t max_values = 64;

bool is_on_loopback(std::string_view host) {
  const auto address = IpAddress::parse(host);
  return address ? classify(*address) == AddressClass::forbidden
                 : host == "localhost" || host.ends_with(".localhost");
}

std::optional<Authority> server_of(std::string_view text) {
  const auto url = Url::parse(text);
  return url ? Authority::parse(url->authority, default_port(url->secure)) : std::nullopt;
}

// No rule can lead to the host's loopback, so such a URL gets no `.host`.
void bind_value(Variables& variables, const std::string& name, std::string_view value) {
  for (const char* part : {"", ".host", ".host.json", ".base", ".folder"})
    variables.erase(name + part);
  define(variables, name, value);
  const auto server = server_of(value);
  if (!server) return;
  if (is_on_loopback(server->host)) {
    variables.erase(name + ".host");
    variables.erase(name + ".host.json");
    return;
  }
  const auto base = value.substr(0, value.find_last_not_of('/') + 1);
  const auto folder = base.substr(std::min(base.find('/', base.find("//") + 2), base.size()));
  define(variables, name + ".folder", folder);
  variables[name + ".base"] = base;
  std::string id = server->in_url(true) + std::string(folder);
  std::ranges::replace_if(id, [](char c) { return !is_alnum(c); }, '_');
  variables[name + ".id"] = id;
}

std::vector<std::string> all_matches(std::string_view text, const std::string& pattern) {
  const RE2 expression(pattern);
  std::vector<std::string> found;
  re2::StringPiece rest(text.data(), text.size());
  for (std::string one; !rest.empty() && RE2::FindAndConsume(&rest, expression, &one);) {
    if (one.empty()) break;
    found.push_back(one);
  }
  return found;
}

std::size_t indent_of(std::string_view line) { return line.find_first_not_of(' '); }

}  // namespace

std::vector<Variables> Answers::bindings_for(std::string_view text) const {
  for (const auto& name : all_matches(text, R"(\$\{([\w.]+)\})")) {
    const auto [first, part] = cut(name, '.');
    const auto list = lists_.find(first);
    if (list == lists_.end() || list_has("list, words, lines", part)) continue;
    std::vector<Variables> bindings;
    for (const auto& value : list->second)
      bind_value(bindings.emplace_back(variables_), list->first, value);
    return bindings;
  }
  return {variables_};
}

std::string Answers::expand_blocks(std::string_view text) const {
  const auto lines = split(text, '\n');
  std::string result;
  for (auto line = lines.begin(); line != lines.end();) {
    auto end = line + 1;
    if (contains(*line, "${")) {
      end = std::find_if(end, lines.end(), [&](std::string_view next) {
        return next.empty() || indent_of(next) <= indent_of(*line);
      });
    }
    const std::string block = join({line, end}, "\n") + "\n";
    for (const Variables& bound : bindings_for(*line)) {
      const std::string filled = line->empty() ? "" : expand(block, bound).value_or("");
      if (!contains(block, "${") || !contains("\n" + result, "\n" + filled)) result += filled;
    }
    line = end;
  }
  return result;
}

Answers::Reply Answers::reply_to(const RecipeVariable& variable, const Variables& bound) {
  if (!variable.url.empty()) {
    const auto url = expand(variable.url, bound);
    if (!url) return {};
    auto page =
        read_index_page(*url, expand(variable.listing, bound).value_or(""), lists_["roots"]);
    if (!page.failure.empty()) return {.failure = page.failure};
    return {page.status == 200 ? std::move(page.text) : ""};
  }
  std::vector<std::string> words;
  for (const auto& word : variable.command) {
    auto filled = expand(word, bound);
    if (!filled) return {};
    words.push_back(std::move(*filled));
  }
  if (!results_.contains(words)) results_[words] = run_program(words);
  const auto& result = results_[words];
  if (!result) return {.failure = words.front() + " is not installed"};
  // A tool may tell what is asked for, and still fail.
  if (result->succeeded ||
      (!variable.match.empty() && RE2::PartialMatch(result->output, RE2(variable.match))))
    return {result->output};
  return {.failure = result->complaint.empty() ? "it failed" : result->complaint};
}

void Answers::add(const std::string& name, std::string value) {
  static const RE2 login(R"(//[^/\s]*@([^/\s"',|]*))");
  if (value.starts_with("//")) value.insert(0, "https:");
  if (std::string host; RE2::PartialMatch(value, login, &host)) {
    problems_.insert(fmt::format(
        "the login in the URL of {} stays out of the sandbox. To have it sent, add a credential: "
        "see `Private indexes` in the manual's registries page",
        host));
    RE2::GlobalReplace(&value, login, "//\\1");
  }
  const auto server = server_of(value);
  if (server) value.resize(std::min(value.find_first_of("?#"), value.size()));
  if (server && is_on_loopback(server->host)) {
    problems_.insert(fmt::format(
        "the index at {} is on this machine, where no rule applies. To open it to the sandbox, for "
        "publishing too, add {} to sandbox.host_ports",
        server->text(), server->port));
  }
  auto& values = lists_[name];
  if (values.size() < max_values && !value.empty() && std::ranges::none_of(value, is_control) &&
      std::ranges::count(values, value) == 0)
    values.push_back(std::move(value));
}

bool Answers::ask(const RecipeVariable& variable) {
  const std::string& name = variable.name;
  const auto bindings = bindings_for(join(variable.command, " ") + variable.url + variable.each);
  const auto& values = lists_[name];
  for (Variables bound : bindings) {
    const Reply reply = reply_to(variable, bound);
    auto found = all_matches(reply.text, variable.match.empty() ? "(?s)(.+)" : variable.match);
    if (const auto each = expand(variable.each, bound); !variable.each.empty()) {
      found = each ? all_matches(join(found, "\n"), *each) : std::vector<std::string>();
    } else if (!found.empty()) {
      found = {std::string(cut(trim(found.front()), '\n').first)};
    }
    for (auto& value : found) add(name, std::move(value));
    if (!reply.failure && (variable.is_optional || !found.empty())) continue;
    bound["why"] = reply.failure.value_or("it names none");
    if (auto problem = expand(trim(variable.problem), bound); problem && !problem->empty())
      problems_.insert(std::move(*problem));
  }
  if (values.empty() && variable.fallback) add(name, *variable.fallback);
  if (values.empty()) return false;
  bind_value(variables_, name, values.front());
  variables_[name + ".list"] = list_of(values);
  variables_[name + ".words"] = join(values, " ");
  variables_[name + ".lines"] = join(values, "\n");
  return true;
}

}  // namespace postern
