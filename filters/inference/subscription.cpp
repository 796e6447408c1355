#include "filters/inference/subscription.hpp"

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/placeholder.hpp"
#include "filters/login/placeholders.hpp"

namespace postern::inference {
namespace {

constexpr std::string_view claude_variable = "CLAUDE_CODE_OAUTH_TOKEN";
constexpr std::string_view claude_token_prefix = "sk-ant-oat";
constexpr std::string_view claude_beta = "oauth-2025-04-20";
constexpr std::string_view chatgpt_account = "ChatGPT-Account-ID";
constexpr std::string_view chatgpt_region = "x-openai-account-routing-override";

bool is_subscription(const Credential* key) {
  if (key == nullptr) return false;
  const auto* variable = std::get_if<FromEnv>(std::get_if<PlainSource>(&key->from));
  return key->login() != nullptr || key->name == claude_variable ||
         (variable != nullptr && variable->variable == claude_variable);
}

const Credential* presented_by(const Call& call) {
  for (const std::string_view header : {"authorization", "x-api-key"}) {
    const Placeholders found = find_placeholders(call.request.headers.get(header).value_or(""),
                                                 Escaping::header, call.workload.credentials);
    if (!found.empty()) return found.front().credential;
  }
  return nullptr;
}

void add_claude_beta(Headers& headers) {
  std::vector<std::string> betas;
  for (const auto [name, value] : headers) {
    if (!iequals(name, "anthropic-beta")) continue;
    if (list_has(value, claude_beta)) return;
    betas.emplace_back(value);
  }
  betas.emplace_back(claude_beta);
  headers.set("anthropic-beta", join(betas, ","));
}

// The one that the token was issued for. Only if it names none has the client a say.
std::string chatgpt_account_of(std::string_view token, const Headers& asked) {
  auto claims = login::claims_of(token).value_or(boost::json::object());
  if (const auto* auth = claims["https://api.openai.com/auth"].if_object()) {
    const login::Fields fields{*auth};
    const std::string_view account = fields.text_of("chatgpt_account_id");
    if (!account.empty() && is_field_value(account)) return std::string(account);
  }
  return std::string(asked.get(chatgpt_account).value_or(""));
}

}  // namespace

void keep_chosen_account(Routes& routes, const Call& call) {
  const Credential* presented = presented_by(call);
  if (presented == nullptr) return;
  const auto is_chosen = [&](const Route* route) {
    return is_subscription(presented) ? route->key.get() == presented
                                      : route->key && !is_subscription(route->key.get());
  };
  for (const Route* chosen : Routes(routes)) {
    if (!is_chosen(chosen)) continue;
    std::erase_if(routes, [&](const Route* other) {
      return other->provider == chosen->provider && other->key && !is_chosen(other);
    });
  }
}

bool add_subscription(Request& head, const Route& route, std::string_view token, const Call& call) {
  if (!is_subscription(route.key.get()) && !token.starts_with(claude_token_prefix)) return false;
  head.headers.add("Authorization", fmt::format("Bearer {}", token));
  if (route.provider == Provider::anthropic) {
    add_claude_beta(head.headers);
    return true;
  }
  const Headers& asked = call.request.headers;
  for (const auto& [name, value] :
       {std::pair(chatgpt_account, chatgpt_account_of(token, asked)),
        std::pair(chatgpt_region, std::string(asked.get(chatgpt_region).value_or("")))}) {
    if (!value.empty() && !head.headers.has(name)) head.headers.add(name, value);
  }
  return true;
}

}  // namespace postern::inference
