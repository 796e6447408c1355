// An authority report as JSON, and in plain words.
#pragma once

#include <cstdint>
#include <string>

#include "advisor/authority/report.hpp"
#include "base/json/write.hpp"

namespace postern::authority {

// Its `witness` is a case for `postern test`.
boost::json::object to_json(const Way& way, std::string_view workload);
// {workload, starts_with, taints, readable, ways, notes}
boost::json::object to_json(const Report& report);

// "To one party, as a write".
std::string_view title_of(Kind kind);
// "redirects are followed".
std::string_view describe(Cause cause);

enum class Layout : std::uint8_t {
  screen,    // Like ways share a line, unless all fit on one screen.
  each_way,  // With its rules, binaries and witness.
  changes,   // The same, without what can be read.
};

// Safe on a terminal.
std::string to_text(const Report& report, Layout layout);

}  // namespace postern::authority
