#include "config/load_recipe.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"

namespace postern {
namespace {

std::string first_error(const std::string& more) {
  Diagnostics diagnostics;
  const auto recipe =
      parse_recipe("x", "kind: agent\ncommands: x\ngrants: y\n" + more, diagnostics);
  return recipe ? "" : diagnostics.sorted().front().text();
}

TEST(Recipes, ThoseBuiltInLoad) {
  for (const char* name : {"claude", "codex", "gemini", "opencode", "github", "npm"})
    EXPECT_NE(find_recipe(name), nullptr) << name;
}

TEST(Recipes, AMistakeIsNamed) {
  EXPECT_EQ(first_error(""), "");
  for (const auto& [text, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"polcy: a", "did you mean 'policy'"},
           {"policy: {a: b}", "expected a single value"},
           {"home: [{path: ../x}]", "below the home"},
           {"home: [{path: /x}]", "below the home"},
           {"home: [{path: x, format: json, note: true}]", "a text file"},
           {"variables: {a: {command: 'b c'}}", "no shell runs"},
           {"variables: {a: {command: [b], match: '('}}", "one group"}})
    EXPECT_TRUE(contains(first_error(text), words)) << text << ": " << first_error(text);
}

}  // namespace
}  // namespace postern
