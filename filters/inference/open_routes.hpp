// What the ceilings and the workload's taints leave of the routes and of the provider's tools.
#pragma once

#include "filters/inference/failover.hpp"
#include "filters/inference/operation.hpp"
#include "filters/inference/prompt.hpp"
#include "filters/taints/held.hpp"

namespace postern::inference {

class OpenRoutes {
 public:
  OpenRoutes(const Call& call, const Operation& operation)
      : call_(call), operation_(operation), held_(HeldTaints::binding(call)) {}

  // A tool that the provider runs is a way out, whichever route is taken. `prompt` was read from
  // `body` under `rules`, and is read again without such tools.
  std::optional<Refusal> close_tools(std::string_view body, const ToolRules& rules, Prompt& prompt);
  // Drops those that are closed, perhaps all.
  void drop_closed(Routes& routes, std::string_view model) const;
  // Leaves those that the call may go to, which under a taint is only one. It refuses if there is
  // none.
  Step narrow(Routes& routes, std::string_view model, bool is_streamed);

 private:
  bool is_under_ceilings(const Route& route, std::string_view model, bool is_streamed,
                         bool with_taints) const;
  bool is_tolerant(const Route& route, std::string_view model) const;

  const Call& call_;
  const Operation& operation_;
  HeldTaints held_;
  bool are_tools_closed_ = false;
};

}  // namespace postern::inference
