// Which model API a request belongs to, from its head alone.
#pragma once

#include <optional>
#include <string>

#include "config/inference.hpp"
#include "filters/http/message.hpp"

namespace postern::inference {

struct Operation {
  ModelApi api;
  // The path in its usual spelling. For one that names a model or a response, the parts around
  // that.
  std::string_view path;
  std::string_view path_after_name;
  std::optional<std::string> model_in_path;
  bool spends_tokens = true;
  std::string_view method = "POST";
  std::string response_id;  // For a request about a response that the provider has kept.

  bool has_prompt() const { return method == "POST" && response_id.empty(); }
  bool is_discovery() const { return method == "GET" && response_id.empty(); }
  bool lists_models() const { return is_discovery() && !model_in_path; }
  bool embeds() const;
};

// `path` is canonical. Letter case, %2F and a final slash do not matter, because to some providers
// they do not, and a call must not slip past its route to them.
std::optional<Operation> operation_of(const Request& request, std::string_view path);

// Whether a request to one of `inference.hosts` is for the routes, and not for the policy.
bool is_for_routes(const Request& request, std::string_view host);

}  // namespace postern::inference
