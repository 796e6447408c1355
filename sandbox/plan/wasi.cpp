#include "sandbox/plan/wasi.hpp"

#include <fstream>

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/native/installation.hpp"

namespace postern {

bool is_wasm_module(const std::filesystem::path& file) {
  std::error_code absent;
  std::array<char, 4> magic{};
  return std::filesystem::is_regular_file(file, absent) &&
         std::ifstream(file).read(magic.data(), magic.size()) &&
         magic == std::array{'\0', 'a', 's', 'm'};
}

std::filesystem::path find_wasi_runtime() {
  for (const char* name : {"wasmtime", "wasmer"}) {
    if (auto found = confine::find_program(name)) return std::move(*found);
  }
  throw std::runtime_error(
      "a WASI module needs a runtime: install wasmtime or wasmer, and put it on PATH");
}

// The sandbox, and not the runtime, keeps a folder read-only. No value goes on the command line,
// where the host's other users could read it.
void launch_by(const std::filesystem::path& runtime, confine::Plan& plan) {
  const bool is_wasmer = runtime.filename() == "wasmer";
  const std::string_view separator = is_wasmer ? ":" : "::";
  const std::filesystem::path& working_folder = plan.view.working_folder;
  auto& words = plan.launcher = {runtime, "run"};
  const auto open_folder = [&](const std::string& folder, const std::string& name) {
    if (contains(folder, separator))
      throw std::runtime_error(fmt::format("{} cannot open {}, since its name has '{}' in it",
                                           runtime.filename().string(), folder, separator));
    words.push_back(
        fmt::format("{}={}{}{}", is_wasmer ? "--volume" : "--dir", folder, separator, name));
  };
  for (const auto& folder : *plan.wasi_folders) open_folder(folder, folder);
  // WASI has no working folder: its C library looks up a relative path in the folder named ".".
  if (confine::is_within_any(working_folder, *plan.wasi_folders)) open_folder(working_folder, ".");
  if (is_wasmer) {
    words.emplace_back("--forward-host-env");
    plan.environment.push_back(
        {"LD_PRELOAD", fmt::format("{}/{}", confine::own_folder, wasmer_shim_name)});
    plan.view.places.at(confine::own_folder).maps_code = true;
    if (plan.view.shows_host(working_folder, confine::GrantedPath::Access::write))
      plan.view.warnings.emplace_back(
          "wasmer keeps what a module writes by a relative path in memory, and then drops it. Give "
          "the module full paths, or install wasmtime");
  } else {
    for (const Variable& variable : plan.environment) words.push_back("--env=" + variable.name);
  }
  words.push_back(working_folder / plan.words.front());
  if (is_wasmer) words.emplace_back("--");
  plan.program = runtime;
}

}  // namespace postern
