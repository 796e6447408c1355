#include "filters/inference/open_routes.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "filters/ceiling/backend.hpp"
#include "filters/inference/backend_url.hpp"
#include "filters/inference/tool_types.hpp"
#include "policy/taint_set.hpp"

namespace postern::inference {

std::optional<Refusal> OpenRoutes::close_tools(std::string_view body, const ToolRules& rules,
                                               Prompt& prompt) {
  // A tool that only a person's grant allows tolerates nothing.
  const bool is_tolerated = tolerates(rules.tolerates, held_.names());
  are_tools_closed_ = !held_.names().empty() &&
                      (rules.wanted != nullptr || (!is_tolerated && !rules.allow.any.empty()));
  if (!are_tools_closed_ || prompt.tools.refusal) return std::nullopt;
  auto closed =
      Prompt::read(body, operation_.api,
                   {is_tolerated ? rules.allow : Matcher(), rules.deny, rules.removes_others});
  if (!closed) return closed.error();
  if (!closed->tools.refusal) {
    prompt = std::move(*closed);
    return std::nullopt;
  }
  Step step = held_.refuse_or_ask(
      call_, held_.refusal("the provider would run a tool, and inference.tools_tolerate lacks",
                           held_.names(), rules.tolerates));
  if (continues(step)) return std::nullopt;
  return std::get<Refusal>(std::move(step));
}

bool OpenRoutes::is_under_ceilings(const Route& route, std::string_view model, bool is_streamed,
                                   bool with_taints) const {
  if (call_.workload.ceilings.empty() || route.backend.is_mock) return true;
  const std::string target =
      backend_target(route, operation_, call_.target, route.model_for(model), is_streamed);
  return std::ranges::all_of(call_.workload.ceilings, [&](const auto& ceiling) {
    return is_under_ceiling(
        *ceiling, call_.caller,
        {route.backend.authority, route.backend.secure, operation_.method, target},
        with_taints ? held_.known_to(*ceiling) : TaintSet());
  });
}

bool OpenRoutes::is_tolerant(const Route& route, std::string_view model) const {
  const bool runs_tool =
      route.model.empty() && !route.names(model) && !tool_of_model(model).empty();
  return tolerates(route.tolerates, held_.names()) && !(are_tools_closed_ && runs_tool);
}

void OpenRoutes::drop_closed(Routes& routes, std::string_view model) const {
  std::erase_if(routes, [&](const Route* route) {
    return !is_tolerant(*route, model) || !is_under_ceilings(*route, model, false, true);
  });
}

Step OpenRoutes::narrow(Routes& routes, std::string_view model, bool is_streamed) {
  const Route& first = *routes.front();
  const auto is_left_under_ceilings = [&](bool with_taints) {
    std::erase_if(routes, [&](const Route* route) {
      return !is_under_ceilings(*route, model, is_streamed, with_taints);
    });
    return !routes.empty();
  };
  if (!is_left_under_ceilings(false)) {
    return Refusal{Reason::above_ceiling,
                   fmt::format("the ceiling does not allow this: the route '{}' leads to {}",
                               first.name, first.backend.authority.text())};
  }
  if (held_.names().empty()) return Continue{};
  if (!is_left_under_ceilings(true)) {
    return held_.refusal("no route for this call leads to a place at which the ceiling tolerates",
                         held_.names());
  }
  const auto open =
      std::ranges::find_if(routes, [&](const Route* route) { return is_tolerant(*route, model); });
  const bool is_closed = open == routes.end();
  routes = {is_closed ? routes.front() : *open};
  if (!is_closed) return Continue{};
  return held_.refuse_or_ask(call_, held_.refusal("no route for this call tolerates", held_.names(),
                                                  routes.front()->tolerates));
}

}  // namespace postern::inference
