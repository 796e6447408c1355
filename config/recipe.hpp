// What `postern init` knows of one agent or tool. docs/reference/recipes.md describes each key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace postern {

// A value that one of the user's tools is asked for.
struct RecipeVariable {
  std::string name;
  std::vector<std::string> command;
  std::string match;  // A regular expression with one group. Empty takes the first line.
  std::optional<std::string> fallback;
  bool is_optional = false;
  std::string problem;  // What the user is told if it has no value.
  // Only in a registry's recipe.
  std::string url;      // A page to read, in place of a command.
  std::string listing;  // A page whose first link is read if `url` is not found.
  std::string each;     // As `match`, within what that found. Every match is a value.
};

// A file or folder that each run puts in the sandbox's home.
struct HomeFile {
  enum class Format : std::uint8_t { text, json, toml };

  std::string path;
  Format format = Format::text;
  std::vector<std::string> from;     // The user's own; the first that exists.
  std::vector<std::string> only;     // The keys, or a folder's names, to take. Empty for all.
  std::vector<std::string> without;  // Those to leave.
  std::string defaults;              // Counts where nothing else is said.
  std::string set;                   // Wins over all else.
  bool has_note = false;
  std::string remove_if_holds;  // Text that shows that the sandbox's file is out of date.
};

struct Recipe {
  enum class Kind : std::uint8_t { agent, repository, registry };

  std::string name;
  Kind kind = Kind::agent;
  std::string title;
  std::vector<std::string> commands;
  std::string package;
  std::vector<std::string> binaries;
  std::vector<std::string> image_binaries;  // Where an agent lies in a container's image.
  std::vector<std::string> keys;
  std::vector<RecipeVariable> variables;
  // These, and the texts of `variables` and `home`, are templates.
  std::string grants;
  std::string policy;
  std::string config;
  std::vector<HomeFile> home;
};

}  // namespace postern
