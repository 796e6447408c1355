// The values that a recipe's templates are filled with.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/recipe.hpp"

namespace postern {

// Each value is put into a template as it is. Text from outside goes in through `define`.
using Variables = std::map<std::string, std::string, std::less<>>;

// Sets NAME.json, and NAME itself if it is safe without quotes. A URL loses its user and password,
// and also sets NAME.host, NAME.port and NAME.path.
void define(Variables& variables, const std::string& name, std::string_view value);
// As a glob that fits only this text.
std::string glob_quoted(std::string_view text);
// As a list in JSON and in YAML.
std::string list_of(const std::vector<std::string>& items);

// Replaces each ${NAME}. Nothing if one has no value.
std::optional<std::string> expand(std::string_view text, const Variables& variables);
// The same for each line, leaving out those that cannot be filled.
std::string expand_lines(std::string_view text, const Variables& variables);

// Runs its command. Nothing if that fails, or prints nothing that fits, and there is no default.
std::optional<std::string> ask(const RecipeVariable& variable, const Variables& variables);

}  // namespace postern
