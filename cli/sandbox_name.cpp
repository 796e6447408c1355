#include "cli/sandbox_name.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace postern {

Option name_option() { return {"--name", "NAME", "The sandbox that `run --name` started"}; }

std::filesystem::path sandbox_dir(const std::filesystem::path& state_dir, std::string_view name) {
  if (name.empty() || name.size() > 64 || name.front() == '.' || !is_alnum_or(name, "-_."))
    throw std::runtime_error("--name takes up to 64 letters, digits, '-', '_' and inner dots");
  return state_dir / "sandboxes" / name;
}

std::filesystem::path control_dir_of(const Arguments& arguments) {
  const auto name = arguments.one("--name");
  return name ? sandbox_dir(state_dir_of(arguments), *name) : state_dir_of(arguments);
}

}  // namespace postern
