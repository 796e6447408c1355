// The configuration's `inference` key, and OpenShell's routes file.
#pragma once

#include "config/field.hpp"
#include "config/inference.hpp"
#include "config/load_settings.hpp"

namespace postern {

// Of `inference`, or of a workload.
std::optional<Budget> read_budget(const Field& field);

// Needs `credentials` to have been read.
void read_inference(const Field& field, Settings& settings);

// Once every key has been read: takes the routes of --inference-routes in place of the key's, and
// checks that the workloads' routes exist.
void settle_routes(const Flags& flags, Settings& settings, Diagnostics& diagnostics);

}  // namespace postern
