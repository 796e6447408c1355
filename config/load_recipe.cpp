#include "config/load_recipe.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include <re2/re2.h>

#include "base/text.hpp"
#include "config/field.hpp"

namespace postern {

std::map<std::string_view, std::string_view> embedded_recipes();

namespace {

std::vector<std::string> read_texts(const Field& field) {
  std::vector<std::string> texts;
  for (const auto& item : field.one_or_more()) texts.push_back(item.required_text().value_or(""));
  return texts;
}

RecipeVariable read_variable(const Field& field) {
  field.expect_keys(
      {"command", "match", "default", "optional", "problem", "url", "listing", "each"});
  RecipeVariable variable{.name = std::string(field.key()),
                          .command = read_texts(field["command"]),
                          .match = field["match"].text().value_or(""),
                          .fallback = field["default"].text(),
                          .is_optional = field["optional"].boolean().value_or(false),
                          .problem = field["problem"].text().value_or(""),
                          .url = field["url"].text().value_or(""),
                          .listing = field["listing"].text().value_or(""),
                          .each = field["each"].text().value_or("")};
  if (!is_alnum_or(variable.name, "_")) field.error("a name has letters, digits and '_'");
  if (variable.url.empty() && (!field["command"].is_list() || variable.command.empty()))
    field["command"].error("expected a list of arguments; no shell runs");
  if (!variable.match.empty() && RE2(variable.match, RE2::Quiet).NumberOfCapturingGroups() != 1)
    field["match"].error("expected a regular expression with one group");
  if (!variable.each.empty() && RE2(variable.each, RE2::Quiet).NumberOfCapturingGroups() != 1)
    field["each"].error("expected a regular expression with one group");
  return variable;
}

HomeFile read_home_file(const Field& field) {
  using enum HomeFile::Format;
  field.expect_keys(
      {"path", "format", "from", "only", "without", "defaults", "set", "note", "remove_if_holds"});
  HomeFile file{
      .path = field["path"].required_text().value_or(""),
      .format = field["format"]
                    .keyword<HomeFile::Format>({{"text", text}, {"json", json}, {"toml", toml}})
                    .value_or(text),
      .from = read_texts(field["from"]),
      .only = read_texts(field["only"]),
      .without = read_texts(field["without"]),
      .defaults = field["defaults"].text().value_or(""),
      .set = field["set"].text().value_or(""),
      .has_note = field["note"].boolean().value_or(false),
      .remove_if_holds = field["remove_if_holds"].text().value_or("")};
  const auto is_name = [](std::string_view part) {
    return !part.empty() && part != "." && part != "..";
  };
  if (!std::ranges::all_of(split(file.path, '/'), is_name))
    field["path"].error("expected a path below the home, such as .npmrc");
  if (file.format != text && file.has_note) field["note"].error("the note goes in a text file");
  return file;
}

}  // namespace

std::optional<Recipe> parse_recipe(std::string_view name, std::string_view text,
                                   Diagnostics& diagnostics) {
  using enum Recipe::Kind;
  const std::size_t errors = diagnostics.errors();
  const auto document = parse_yaml(text, source_named(std::string(name) + ".yaml"), diagnostics);
  if (!document) return std::nullopt;
  const Field root(*document, diagnostics);
  root.expect_keys({"kind", "title", "commands", "package", "binaries", "image_binaries", "keys",
                    "variables", "grants", "policy", "config", "home"});
  for (const std::string_view key : {"kind", "commands"}) {
    if (!root[key]) root[key].error("a value is required");
  }
  Recipe recipe{
      .name = std::string(name),
      .kind = root["kind"]
                  .keyword<Recipe::Kind>(
                      {{"agent", agent}, {"repository", repository}, {"registry", registry}})
                  .value_or(agent),
      .title = root["title"].text().value_or(std::string(name)),
      .commands = read_texts(root["commands"]),
      .package = root["package"].text().value_or(""),
      .binaries = read_texts(root["binaries"]),
      .image_binaries = read_texts(root["image_binaries"]),
      .keys = read_texts(root["keys"]),
      .grants = root["grants"].required_text().value_or(""),
      .policy = root["policy"].text().value_or(""),
      .config = root["config"].text().value_or("")};
  for (const auto& member : root["variables"].members())
    recipe.variables.push_back(read_variable(member));
  for (const auto& item : root["home"].items()) recipe.home.push_back(read_home_file(item));
  return diagnostics.errors() == errors ? std::optional(std::move(recipe)) : std::nullopt;
}

const std::vector<Recipe>& builtin_recipes() {
  static const std::vector<Recipe> recipes = [] {
    std::vector<Recipe> all;
    for (const auto& [name, text] : embedded_recipes()) {
      Diagnostics diagnostics;
      auto recipe = parse_recipe(name, text, diagnostics);
      if (!recipe) throw std::runtime_error(diagnostics.sorted().front().text());
      all.push_back(std::move(*recipe));
    }
    return all;
  }();
  return recipes;
}

const Recipe* find_recipe(std::string_view name) {
  const auto& all = builtin_recipes();
  const auto found = std::ranges::find(all, name, &Recipe::name);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace postern
