// The configuration's `network` and `workloads` keys.
#pragma once

#include "config/field.hpp"
#include "config/settings.hpp"

namespace postern {

void read_networks(const Field& field, Settings& settings);
void read_workloads(const Field& field, Settings& settings);
void check_workload_name(const Field& field, std::string_view name);

}  // namespace postern
