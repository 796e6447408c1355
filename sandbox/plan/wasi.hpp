// Runs a WebAssembly module by the runtime that is installed.
#pragma once

#include "sandbox/native/plan.hpp"

namespace postern {

// The library that guest/wasmer_shim.cpp describes, and its name among the sandbox's own files.
std::string_view wasmer_shim();
constexpr std::string_view wasmer_shim_name = "wasmer-shim.so";

bool is_wasm_module(const std::filesystem::path& file);

// The first on PATH. Throws std::runtime_error, with what to install.
std::filesystem::path find_wasi_runtime();

// Makes the plan start its module by the runtime. It must have `wasi_folders`.
void launch_by(const std::filesystem::path& runtime, confine::Plan& plan);

}  // namespace postern
