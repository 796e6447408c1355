#include "advisor/suggest/granted.hpp"

#include <algorithm>
#include <filesystem>

namespace postern::suggest {
namespace {

bool fits(const std::optional<Matcher>& matcher, std::string_view name) {
  return !matcher || matcher->matches(name);
}

bool allows(const GraphqlRule& rule, std::string_view call, std::string_view field) {
  const auto type = call == "query"      ? OperationType::query
                    : call == "mutation" ? OperationType::mutation
                                         : OperationType::subscription;
  return (rule.type == OperationType::any || rule.type == type) && !rule.name &&
         fits(rule.fields, field);
}

bool allows(const RpcRule& rule, std::string_view method, std::string_view name) {
  return (!rule.method || rule.method->matches(method)) && !rule.uri &&
         (!rule.tool || (method == "tools/call" && fits(rule.tool, name))) &&
         (!rule.prompt || (method == "prompts/get" && fits(rule.prompt, name)));
}

}  // namespace

Granted::Granted(const Policy& policy) : policy_(policy) {
  for (const auto& path : policy.binary_paths()) {
    std::error_code missing;
    if (const auto real = std::filesystem::canonical(path, missing); !missing)
      links_.emplace(real, path);
  }
}

Result<Admission> Granted::admission(const AuditRecord& record, const Authority& authority) const {
  Caller caller{
      .identity = record.binary.empty() ? Caller::Identity::unknown : Caller::Identity::known,
      .binary = std::string(record.binary),
      .ancestors = {record.ancestors.begin(), record.ancestors.end()},
      .meets_every_pin = true};
  const auto add_links = [&](std::string_view file) {
    for (auto [link, end] = links_.equal_range(file); link != end; ++link)
      caller.aliases.push_back(link->second);
  };
  add_links(record.binary);
  std::ranges::for_each(record.ancestors, add_links);
  return admit(policy_, caller, authority);
}

bool allows_call(const Endpoint& endpoint, std::string_view call, std::string_view name) {
  return std::ranges::any_of(endpoint.allow, [&](const Rule& rule) {
    return rule.arguments.empty() &&
           ((rule.graphql && !name.empty() && allows(*rule.graphql, call, name)) ||
            (rule.rpc && allows(*rule.rpc, call, name)));
  });
}

}  // namespace postern::suggest
