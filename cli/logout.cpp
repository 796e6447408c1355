#include <algorithm>

#include <fmt/core.h>
#include <sys/file.h>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "proxy/state/login_file.hpp"
#include "sandbox/project/project.hpp"

namespace postern {
namespace {

// The project's configuration may name a state folder of its own.
std::filesystem::path state_dir_here(Arguments arguments) {
  if (!arguments.has("--config") && !arguments.has("--state-dir")) {
    const Project project = Project::around(std::filesystem::current_path());
    if (project.is_set_up()) arguments.flags["--config"] = {project.config_file()};
  }
  return state_dir_of(arguments);
}

int logout(const Arguments& arguments) {
  auto files = LoginFile::all_in(state_dir_here(arguments));
  const auto name = arguments.one("name");
  std::vector<std::string> stored(files.size());
  std::ranges::transform(files, stored.begin(), &LoginFile::name);
  if (name) {
    const bool is_exact = std::ranges::count(stored, *name) > 0;
    std::erase_if(files, [&](const LoginFile& file) {
      return is_exact ? file.name() != *name : !iequals(file.name(), *name);
    });
  }
  if (name && files.empty()) {
    fmt::print(stderr, "postern: no login named '{}' is stored{}{}\n", printable(*name),
               stored.empty() ? "" : "; those stored are ", printable(join(stored, ", ")));
    return exit_no;
  }
  if (files.empty()) fmt::print("no login is stored\n");
  for (const LoginFile& file : files) {
    // A refresh that is under way would otherwise store it again.
    const Descriptor lock = file.open_lock();
    flock(lock.get(), LOCK_EX);
    file.remove();
    fmt::print("forgot the login {}\n", printable(file.name()));
  }
  return exit_yes;
}

}  // namespace

Command logout_command() {
  return {"logout",
          "Forget a stored login, in every project and running sandbox",
          "postern logout CLAUDE",
          {{"name", "NAME", "The credential's name [every login]"},
           config_option(),
           state_dir_option()},
          logout};
}

}  // namespace postern
