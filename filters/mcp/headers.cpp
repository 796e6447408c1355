#include "filters/mcp/headers.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern::mcp {
namespace {

constexpr std::string_view argument_prefix = "Mcp-Param-";

Refusal mismatch(std::string_view header) {
  return malformed(fmt::format("the {} header does not agree with the body", header));
}

bool mirrors(std::string_view header, std::string_view value) {
  constexpr std::string_view opening = "=?base64?";
  if (!header.starts_with(opening) || !header.ends_with("?=")) return header == value;
  return value.size() < header.size() && header == fmt::format("{}{}?=", opening, base64(value));
}

std::optional<Refusal> check_name(std::string_view header, const Action& action) {
  auto name = action.tool ? action.tool : action.prompt ? action.prompt : action.uri;
  if (action.method().starts_with("tasks/")) {
    const auto task = action.params.find("taskId");
    if (!task) return task.error();
    name = task->text();
  }
  if (name && !mirrors(header, *name)) return mismatch("Mcp-Name");
  return std::nullopt;
}

// Only the tool's schema says which argument a header mirrors. One of the same name is taken to.
std::optional<Refusal> check_argument(Header header, json::Value arguments) {
  for (const auto [key, value] : arguments.members()) {
    if (!iequals(key, header.name)) continue;
    const bool has_one_spelling = value.is_integer() || value.kind() == json::Kind::boolean;
    if ((value.is_string() && !mirrors(header.value, value.text())) ||
        (has_one_spelling && !mirrors(header.value, value.json()))) {
      return mismatch(fmt::format("{}{:.64}", argument_prefix, header.name));
    }
  }
  return std::nullopt;
}

}  // namespace

Result<MirroredHeaders> MirroredHeaders::read(const Headers& headers) {
  MirroredHeaders found;
  for (const auto [name, value] : headers) {
    if (iequals(name.substr(0, argument_prefix.size()), argument_prefix))
      found.arguments.push_back({name.substr(argument_prefix.size()), value});
    auto* place = iequals(name, "MCP-Protocol-Version") ? &found.revision
                  : iequals(name, "Mcp-Method")         ? &found.method
                  : iequals(name, "Mcp-Name")           ? &found.name
                                                        : nullptr;
    if (place == nullptr) continue;
    if (*place) return malformed(fmt::format("the {} header is repeated", name));
    *place = value;
  }
  return found;
}

std::optional<Refusal> MirroredHeaders::check(const Action& action) const {
  if (revision && action.revision && revision != action.revision)
    return mismatch("MCP-Protocol-Version");
  if (method && method != action.method()) return mismatch("Mcp-Method");
  if (auto refusal = name ? check_name(*name, action) : std::nullopt) return refusal;
  if (!action.tool || arguments.empty()) return std::nullopt;
  const auto given = action.params.find("arguments");
  if (!given) return given.error();
  for (const Header header : arguments) {
    if (auto refusal = check_argument(header, *given)) return refusal;
  }
  return std::nullopt;
}

std::optional<Refusal> MirroredHeaders::check_no_call() const {
  if (method) return mismatch("Mcp-Method");
  if (name) return mismatch("Mcp-Name");
  return std::nullopt;
}

}  // namespace postern::mcp
