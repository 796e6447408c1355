#include "filters/redirects/location.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "policy/target.hpp"

namespace postern {
namespace {

// Clients encode the rest: a space, and what is not ASCII.
constexpr std::string_view plain_in_url = "!\"$%&'()*+,/:;<=>?@[]^`{|}";

std::string_view scheme_of(const Location& location) { return location.secure ? "https" : "http"; }

std::string_view path_of(std::string_view target) { return cut(target, '?').first; }

std::string absolute_url(const Location& base, std::string_view reference) {
  const auto delimiter = reference.find_first_of(":/?");
  if (delimiter != std::string_view::npos && reference[delimiter] == ':')
    return std::string(reference);
  if (reference.starts_with("//")) return fmt::format("{}:{}", scheme_of(base), reference);
  std::string_view kept = path_of(base.target);
  if (!reference.starts_with('?'))
    kept = kept.substr(0, reference.starts_with('/') ? 0 : kept.rfind('/') + 1);
  return fmt::format("{}://{}{}{}", scheme_of(base), base.authority.text(), kept, reference);
}

}  // namespace

std::optional<Location> Location::resolve(std::string_view reference) const {
  reference = cut(trim(reference), '#').first;
  if (reference.empty() || reference.size() > max_length || contains(reference, "\\") ||
      std::ranges::any_of(reference, is_control))
    return std::nullopt;
  const std::string text = absolute_url(*this, percent_encode(reference, plain_in_url));
  auto url = Url::parse(text);
  if (!url) return std::nullopt;
  auto host = Authority::parse(url->authority, default_port(url->secure));
  const auto parsed = Target::parse(url->target);
  if (!host || !parsed) return std::nullopt;
  if (parsed->is_ambiguous) url->target.replace(0, url->target.find('?'), parsed->path);
  return Location{std::move(*host), url->secure, std::move(url->target)};
}

std::string Location::key() const {
  const auto parsed = Target::parse(target);
  if (!parsed) return {};
  return fmt::format("{}://{}{}?{}", scheme_of(*this), authority.text(), parsed->path,
                     percent_decode_leniently(cut(target, '?').second));
}

}  // namespace postern
