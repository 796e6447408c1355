#include "config/read_middleware.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/read_destination.hpp"
#include "config/redaction.hpp"

namespace postern {
namespace {

constexpr std::size_t max_stages = 10;
constexpr std::size_t max_host_patterns = 32;

void read_hosts(const Field& field, Middleware& stage) {
  field.expect_keys({"include", "exclude"});
  if (!field["include"]) field["include"].error("a stage needs at least one host");
  stage.include = read_host_patterns(field["include"]);
  stage.exclude = read_host_patterns(field["exclude"]);
  if (stage.include.any.size() + stage.exclude.any.size() > max_host_patterns) {
    field.error(fmt::format("it lists over {} hosts", max_host_patterns));
  }
  for (const auto* hosts : {&stage.include.any, &stage.exclude.any}) {
    for (const Glob& host : *hosts) {
      if (contains(host.pattern(), "{"))
        field.error("a stage's hosts cannot hold braces; list each one");
    }
  }
}

// Nothing if postern has no such middleware.
std::optional<Middleware> read_stage(const Field& field) {
  field.expect_keys({"middleware", "name", "order", "config", "on_error", "endpoints"});
  field["name"].text();
  Middleware stage{.source = field.source(),
                   .key = std::string(field.key()),
                   .fingerprint = field.fingerprint()};
  stage.order = field["order"].integer(INT32_MIN, INT32_MAX).value_or(0);
  stage.fail_open = field["on_error"]
                        .keyword<bool>({{"fail_closed", false}, {"fail_open", true}})
                        .value_or(false);
  read_hosts(field["endpoints"], stage);

  const auto name = field["middleware"].required_text();
  if (name && iequals(*name, "openshell/regex")) {
    stage.redaction = read_redaction(field["config"]);
    return stage;
  }
  if (name && stage.fail_open) {
    field["middleware"].warn(
        fmt::format("postern does not have '{}', so traffic passes without this stage", *name));
  } else if (name) {
    field["middleware"].error(
        fmt::format("postern does not have '{}'; with 'on_error: fail_open' it is skipped", *name));
  }
  return std::nullopt;
}

}  // namespace

void read_middlewares(const Field& field, std::vector<Middleware>& stages) {
  for (const auto& member : field.members()) {
    auto stage = read_stage(member);
    if (!stage) continue;
    if (stages.size() == max_stages) {
      member.error(fmt::format("there are over {} stages", max_stages));
      return;
    }
    for (const auto& earlier : stages) {
      if (earlier.key == stage->key) {
        member.error("this key is repeated; it is also at " + location_of(earlier.source));
      } else if (earlier.order == stage->order) {
        member["order"].error(
            fmt::format("stage '{}' has the order {} too", earlier.key, earlier.order));
      }
    }
    stages.push_back(std::move(*stage));
  }
}

}  // namespace postern
