#include "filters/rest/overrides.hpp"

#include "base/text.hpp"
#include "policy/query.hpp"

namespace postern {
namespace {

constexpr std::size_t max_held_bytes = 1024;

// Servers behind CGI read `_` as `-`.
bool is_override_header(std::string_view header) {
  const auto is = [&](std::string_view name) {
    return std::ranges::equal(header, name, {},
                              [](char c) { return c == '_' ? '-' : to_lower(c); });
  };
  return is("x-http-method-override") || is("x-http-method") || is("x-method-override");
}

// PHP drops leading spaces and reads `.` as `_`, and Express takes the first of `_method[]`.
bool is_override_name(std::string_view name) {
  name = cut(name, '[').first;
  name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
  return iequals(name, "_method") || iequals(name, ".method");
}

std::string as_method(std::string_view value) { return std::string(is_token(value) ? value : ""); }

bool names_override_part(std::string_view line) {
  const auto [header, parameters] = cut(line, ':');
  if (!iequals(trim(header), "content-disposition")) return false;
  if (line.size() == max_held_bytes) return true;  // Its name could lie in what was not kept.
  return std::ranges::any_of(split(parameters, ';'), [](std::string_view parameter) {
    auto [key, name] = cut(parameter, '=');
    name = trim(name);
    if (name.starts_with('"')) name = cut(name.substr(1), '"').first;
    return iequals(trim(key), "name") && is_override_name(name);
  });
}

}  // namespace

std::vector<Override> overrides_in_head(const Request& request) {
  std::vector<Override> found;
  for (const auto [name, value] : request.headers) {
    if (is_override_header(name)) found.push_back({std::string(name), as_method(value)});
  }
  for (const auto& parameter : parse_query_at_semicolons(cut(request.target, '?').second)) {
    if (is_override_name(parameter.name) && !parameter.value.empty())
      found.push_back(
          {"the query's _method", parameter.value.is_readable ? as_method(parameter.value) : ""});
  }
  return found;
}

std::optional<FormScanner> FormScanner::of(const Request& request) {
  if (!request.has_body || !iequals(request.method, "POST")) return std::nullopt;
  for (const auto [name, value] : request.headers) {
    if (!iequals(name, "content-type")) continue;
    const std::string type = lowercase(value);
    if (type.starts_with("multipart/")) return FormScanner(true);
    if (type.empty() || type.starts_with("application/x-www-form-urlencoded"))
      return FormScanner(false);
  }
  return request.headers.has("content-type") ? std::nullopt : std::optional(FormScanner(false));
}

std::vector<Override> FormScanner::feed(std::string_view bytes, bool is_last) {
  std::vector<Override> found;
  while (true) {
    const auto end = bytes.find(is_multipart_ ? '\n' : '&');
    keep(bytes.substr(0, end));
    if (end == std::string_view::npos && !is_last) return found;
    std::string method = is_multipart_ ? method_in_line() : method_in_field();
    if (is_token(method)) found.push_back({"the form's _method", std::move(method)});
    held_.clear();
    if (end == std::string_view::npos) return found;
    bytes.remove_prefix(end + 1);
  }
}

void FormScanner::keep(std::string_view bytes) {
  held_ += bytes.substr(0, max_held_bytes - held_.size());
}

std::string FormScanner::method_in_field() const {
  if (!contains(held_, "=")) return {};
  if (!is_override_name(parse_parameter(cut(held_, '=').first).name)) return {};
  return parse_parameter(held_).value;
}

std::string FormScanner::method_in_line() {
  std::string_view line = held_;
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (part_ == Part::value) {
    part_ = Part::other;
    return std::string(line);
  }
  if (part_ == Part::head && line.empty()) part_ = Part::value;
  if (part_ == Part::other && names_override_part(line)) part_ = Part::head;
  return {};
}

}  // namespace postern
