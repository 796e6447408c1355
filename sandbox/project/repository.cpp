#include "sandbox/project/repository.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/load_recipe.hpp"
#include "sandbox/project/binaries.hpp"

namespace postern {
namespace {

// "[aA][pP][pP]" for "app". It starts with a class, so that no git remote is rewritten by its
// start.
std::string glob_in_any_case(std::string_view name) {
  std::string glob;
  for (const char c : lowercase(name)) {
    const bool is_letter = c >= 'a' && c <= 'z';
    glob += is_letter ? fmt::format("[{}{}]", c, static_cast<char>(c - 'a' + 'A')) : std::string{c};
  }
  return glob.starts_with('[') ? glob : fmt::format("[{}]{}", glob.front(), glob.substr(1));
}

std::string base64url(std::string_view bytes) {
  std::string text = base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// An unsigned integer in MessagePack.
std::string packed(std::uint64_t number) {
  if (number < 0x80) return {static_cast<char>(number)};
  unsigned order = 0;
  while (order < 3 && number >> (8U << order) != 0) ++order;
  std::string bytes{static_cast<char>(0xcc + order)};
  for (unsigned left = 1U << order; left-- > 0;) bytes += static_cast<char>(number >> (8 * left));
  return bytes;
}

// A glob for the node ids of the repository's issues and pull requests. Each is a type, and then
// [0, the repository's id, its own id] in MessagePack and base64. Nothing if the repository's own
// node id shows that ids are made in another way.
std::optional<std::string> object_ids_of(std::uint64_t id, std::string_view node_id) {
  using namespace std::string_literals;
  if (node_id != "R_" + base64url("\x92\0"s + packed(id)) &&
      node_id != base64(fmt::format("010:Repository{}", id))) {
    return std::nullopt;
  }
  // The next integer's first byte is 0xc_, which settles the character that the two share.
  const std::string start = "\x93\0"s + packed(id);
  return "{I,PR}_" + base64url(start + '\xce').substr(0, (8 * start.size() + 5) / 6) + "*";
}

void define_ids(const std::string& ids, Variables& variables, Draft& draft) {
  const auto [id, node_id] = cut(ids, ':');
  define(variables, "id", id);
  define(variables, "node_id", node_id);
  const auto objects = object_ids_of(parse_unsigned(id).value_or(0), node_id);
  variables["object_ids"] = objects.value_or(std::string(node_id));
  if (objects) return;
  draft.problems.push_back(
      fmt::format("The ids of {}/{} do not name their repository, so gh's comments and edits "
                  "by id are refused. A comment through `gh api` and the REST API is allowed.",
                  variables["owner"], variables["name"]));
}

}  // namespace

RepositoryName RepositoryName::parse(std::string_view given) {
  std::string_view text = trim(given);
  for (const std::string_view start : {"https://github.com/", "git@github.com:", "github.com/"}) {
    if (text.starts_with(start)) text.remove_prefix(start.size());
  }
  for (const std::string_view end : {"/", ".git"}) {
    if (text.ends_with(end)) text.remove_suffix(end.size());
  }
  const auto is_name = [](std::string_view part) {
    return part.find_first_not_of('.') != std::string_view::npos && is_alnum_or(part, "-_.");
  };
  const auto [owner, name] = cut(text, '/');
  if (!is_name(owner) || !is_name(name))
    throw std::runtime_error(
        fmt::format("--repo is a GitHub repository's OWNER/NAME, not '{:.100}'", given));
  return {std::string(owner), std::string(name)};
}

void add_repository(const RepositoryName& repository, Draft& draft) {
  const Recipe& recipe = *find_recipe("github");
  Variables variables{{"binaries", list_of(binaries_of(recipe))}};
  define(variables, "owner", repository.owner);
  define(variables, "name", repository.name);
  variables["owner.glob"] = glob_in_any_case(repository.owner);
  variables["name.glob"] = glob_in_any_case(repository.name);
  if (!draft.resolve(recipe, variables)) return;
  if (const auto ids = variables.find("ids"); ids != variables.end())
    define_ids(ids->second, variables, draft);
  draft.add(recipe, variables);
}

}  // namespace postern
