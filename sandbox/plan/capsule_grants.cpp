#include "sandbox/plan/capsule_grants.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/native/installation.hpp"

namespace postern {

std::filesystem::path scope_of(const Capsule& capsule) {
  auto scope =
      (std::filesystem::current_path() / capsule.scope / "").lexically_normal().parent_path();
  // An earlier run could have made a link, to have something else granted.
  if (!confine::make_folders_without_links(scope))
    confine::must(-1, "use as the manifest's filesystem.scope the folder", scope);
  return scope;
}

void add_capsule_grants(const Capsule& capsule, const std::string& command,
                        confine::ViewRequest& request, std::vector<std::string>& warnings) {
  for (const auto& path : capsule.read_only) {
    if (!confine::resolve(request.working_folder / path))
      throw std::runtime_error(fmt::format(
          "{} cannot be kept read-only, since it does not exist: make it, or take it out of "
          "filesystem.read_only",
          path.string()));
    request.unchangeable.push_back(request.working_folder / path);
  }
  if (capsule.holds_secret) request.secret.push_back(capsule.file);

  auto& programs = request.allow_exec ? *request.allow_exec : request.allow_exec.emplace();
  programs.insert(programs.end(), capsule.runtime_folders.begin(), capsule.runtime_folders.end());
  if (capsule.runs_written_files) programs.push_back(scope_of(capsule));
  if (request.has_image) {
    programs.insert(programs.end(), capsule.programs.begin(), capsule.programs.end());
    programs.push_back(contains(command, "/") ? request.working_folder / command
                                              : std::filesystem::path(command));
    return;
  }
  for (auto& program : confine::with_interpreters(request.program, {request.working_folder}))
    programs.push_back(std::move(program));
  for (const std::string& name : capsule.programs) {
    if (auto found = confine::find_program(name)) {
      programs.push_back(std::move(*found));
    } else {
      warnings.push_back(fmt::format("{}, of the manifest's shell.allow, is not on PATH", name));
    }
  }
}

}  // namespace postern
