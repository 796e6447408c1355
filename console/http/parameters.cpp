#include "console/http/parameters.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/json/json.hpp"
#include "base/text.hpp"

namespace postern::console {

Parameters::Parameters(const HttpRequest& request) {
  request.method == "POST" ? read_body(request.body) : read_query(cut(request.target, '?').second);
}

void Parameters::read_query(std::string_view query) {
  for (const std::string_view pair : split(query, '&')) {
    const auto [name, written] = cut(pair, '=');
    std::string spaced(written);
    std::ranges::replace(spaced, '+', ' ');
    const auto value = percent_decode(spaced);
    if (!value) throw HttpError(400, "the query has a malformed percent escape");
    values_[std::string(name)].push_back(*value);
  }
}

void Parameters::read_body(std::string_view body) {
  const auto document = json::Document::parse(body);
  if (!document || !document->root().is_object())
    throw HttpError(400, "the body must be a JSON object");
  for (const auto [name, value] : document->root().members()) {
    auto& texts = values_[std::string(name)];
    for (const json::Value item : value.items()) texts.emplace_back(item.text());
    if (value.is_array() || value.is_null()) continue;
    texts.emplace_back(value.is_string() ? value.text() : value.source());
  }
}

std::vector<std::string> Parameters::list(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>() : found->second;
}

std::string Parameters::text(std::string_view name) const {
  const auto all = list(name);
  if (all.size() > 1) throw HttpError(400, fmt::format("'{}' is given more than once", name));
  return all.empty() ? "" : all.front();
}

std::string Parameters::required(std::string_view name) const {
  std::string value = text(name);
  if (value.empty()) throw HttpError(400, fmt::format("'{}' is missing", name));
  return value;
}

std::uint64_t Parameters::number(std::string_view name, std::uint64_t usual,
                                 std::uint64_t most) const {
  const std::string written = text(name);
  const auto value = written.empty() ? usual : parse_unsigned(written);
  if (!value || *value > most)
    throw HttpError(400, fmt::format("'{}' must be a whole number, up to {}", name, most));
  return *value;
}

}  // namespace postern::console
