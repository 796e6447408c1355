#include "sandbox/project/binaries.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "sandbox/native/installation.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

}  // namespace

bool is_installed(const Recipe& recipe) {
  return std::ranges::any_of(
      recipe.commands, [](const auto& name) { return confine::find_program(name).has_value(); });
}

std::vector<std::string> binaries_of(const Recipe& recipe) {
  std::vector<std::string> found;
  const auto add = [&](const std::string& path) {
    if (std::ranges::count(found, path) == 0) found.push_back(path);
  };
  for (const auto& command : recipe.commands) {
    if (const auto program = confine::find_program(command))
      add(fs::canonical(confine::with_interpreters(*program).back()));
  }
  std::ranges::for_each(recipe.binaries, add);
  return found;
}

}  // namespace postern
