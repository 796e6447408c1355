// The configuration's `inference` key, validated. docs/reference/inference.md describes each key.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/limits.hpp"
#include "policy/authority.hpp"
#include "policy/policy.hpp"

namespace postern {

struct Credential;

// The name that exists only inside postern.
constexpr std::string_view inference_host = "inference.local";

enum class ModelApi : std::uint8_t {
  openai_chat_completions,
  openai_completions,
  openai_responses,
  openai_embeddings,
  anthropic_messages,
  model_discovery,
  aws_bedrock_invoke,
  gemini_generate,
};
std::string_view name_of(ModelApi api);

enum class Provider : std::uint8_t {
  other,
  openai,
  nvidia,
  deepinfra,
  anthropic,
  vertex,
  bedrock,
  azure,
  gemini
};

struct Backend {
  bool is_mock = false;
  bool secure = true;
  Authority authority;
  std::string path;  // Without a final slash.
  std::string query;
};

// Whether a local server, such as an Ollama that is signed in, would pass this name on to its
// cloud.
bool is_cloud_model(std::string_view name);
bool is_plain_name(const Glob& glob);

struct Route {
  std::string name;
  Rule rule;  // What `postern explain` names as having decided.
  Backend backend;
  std::vector<ModelApi> apis;
  std::optional<Matcher> models;  // None serves every name.
  std::string model;              // Empty keeps the requested name.
  Provider provider = Provider::other;
  std::shared_ptr<const Credential> key;  // Null for a backend that needs none.
  std::string region;                     // For an AWS credential.
  std::optional<bool> strip_v1;           // None to go by the endpoint.
  std::vector<std::pair<std::string, std::string>> headers;
  TaintSet tolerates;

  bool speaks(ModelApi api) const;
  // Whether `models` has this very name, and not just a glob that matches it.
  bool names(std::string_view name) const;
  // Whether a workload may have this name sent to the backend.
  bool fits(std::string_view name) const;
  bool serves(std::string_view requested) const;
  std::string_view model_for(std::string_view requested) const {
    return model.empty() ? requested : model;
  }
};

struct Budget {
  std::uint64_t tokens = UINT64_MAX;
  std::uint64_t calls = UINT64_MAX;
  Duration per{};
};

struct ToolRules {
  Matcher allow;  // In lower case, as `deny` is.
  Matcher deny;
  bool removes_others = false;
  TaintSet tolerates;  // Under any other taint, `allow` is as if empty.
  // If it is set, a tool that only lacks a place in `allow` passes, and is noted here.
  std::vector<std::string>* wanted = nullptr;
};

struct InferenceSettings {
  // `hosts` and `binaries` as a policy of one entry, so that callers are admitted by the same code.
  std::shared_ptr<const Policy> gate;
  std::vector<Route> routes;
  ToolRules tools;
  std::optional<Budget> budget;
  Duration cooldown = std::chrono::seconds(10);
  std::size_t max_body_bytes = std::size_t{32} << 20;

  const Entry& entry() const { return gate->entries().front(); }
  bool takes_over(const Authority& authority) const;
};

}  // namespace postern
