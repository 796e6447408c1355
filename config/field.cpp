#include "config/field.hpp"

#include <charconv>

#include <boost/container_hash/hash.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "config/read_confinement.hpp"

namespace postern {
namespace {

using Kind = YamlNode::Kind;

std::string listed(Field::Keys words) { return join({words.begin(), words.end()}, ", "); }

std::size_t fingerprint_of(const YamlNode& node) {
  std::size_t hash = std::hash<std::string>()(node.text) + static_cast<std::size_t>(node.kind);
  for (const YamlNode* item : node.items) boost::hash_combine(hash, fingerprint_of(*item));
  for (const auto [key, value] : node.members) {
    std::size_t member = fingerprint_of(*key);
    boost::hash_combine(member, fingerprint_of(*value));
    hash += member;  // Their order means nothing.
  }
  return hash;
}

// Every field below repeats the name, so a very long key is cut.
std::string name_under(std::string_view parent, std::string_view key) {
  key = key.substr(0, 128);
  std::string name;
  name.reserve(parent.size() + 1 + key.size());
  name.append(parent).append(parent.empty() ? "" : ".").append(key);
  return name;
}

}  // namespace

Field::Field(const YamlDocument& document, Diagnostics& diagnostics)
    : document_(&document),
      diagnostics_(&diagnostics),
      node_(document.root),
      place_(document.root) {}

Field Field::child(const YamlNode* node, const YamlNode* place, std::string name,
                   std::string_view key) const {
  Field field(*document_, *diagnostics_);
  field.node_ = node;
  field.place_ = place;
  field.name_ = std::move(name);
  field.key_ = key;
  return field;
}

Field::operator bool() const {
  return node_ != nullptr && (is_map() || !node_->text.empty() || !node_->items.empty());
}

Source Field::source() const { return {document_->source.file, place_->line, place_->column}; }

std::size_t Field::fingerprint() const { return node_ == nullptr ? 0 : fingerprint_of(*node_); }

void Field::error(std::string_view message) const {
  diagnostics_->error(source(),
                      name_.empty() ? std::string(message) : fmt::format("{}: {}", name_, message));
}

void Field::warn(std::string_view message) const {
  diagnostics_->warn(source(), fmt::format("{}: {}", name_, message));
}

void Field::flaw(std::string_view message) const {
  diagnostics_->flaw(source(), fmt::format("{}: {}", name_, message));
}

bool Field::expect(Kind kind, std::string_view what) const {
  if (!*this) return false;
  if (node_->kind == kind) return true;
  std::string found = is_map() ? "a mapping" : "a list";
  if (node_->kind == Kind::scalar) found = fmt::format("'{:.60}'", node_->text);
  error(fmt::format("expected {}, not {}", what, found));
  return false;
}

void Field::expect_keys(Keys keys) const {
  if (!expect(Kind::map, "a mapping")) return;
  for (const auto& member : node_->members) {
    const std::string& key = member.key->text;
    if (std::find(keys.begin(), keys.end(), key) != keys.end()) continue;
    const auto hint = did_you_mean(key, keys);
    child(member.value, member.key, name_under(name_, key), key)
        .error("unknown key" + (hint.empty() ? "; the keys here are " + listed(keys) : hint));
  }
}

Field Field::operator[](std::string_view key) const {
  std::string name = name_under(name_, key);
  if (is_map()) {
    for (const auto& member : node_->members) {
      if (member.key->text == key)
        return child(member.value, member.key, std::move(name), member.key->text);
    }
  }
  return child(nullptr, place_, std::move(name), {});
}

std::vector<Field> Field::members() const {
  std::vector<Field> fields;
  if (!expect(Kind::map, "a mapping")) return fields;
  for (const auto& [key, value] : node_->members) {
    fields.push_back(child(value, key, name_under(name_, key->text), key->text));
  }
  return fields;
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  if (!expect(Kind::list, "a list")) return fields;
  for (const YamlNode* item : node_->items) {
    fields.push_back(
        child(item, item, name_.empty() ? "" : fmt::format("{}[{}]", name_, fields.size()), key_));
  }
  return fields;
}

std::vector<Field> Field::one_or_more() const {
  return *this && !is_list() ? std::vector{*this} : items();
}

std::optional<std::string> Field::text() const {
  return expect(Kind::scalar, "a single value") ? std::optional(node_->text) : std::nullopt;
}

std::optional<std::string> Field::required_text() const {
  if (!*this) error("a value is required");
  return text();
}

std::optional<bool> Field::boolean() const {
  return keyword<bool>({{"true", true},
                        {"false", false},
                        {"yes", true},
                        {"no", false},
                        {"on", true},
                        {"off", false}});
}

std::optional<std::int64_t> Field::integer(std::int64_t least, std::int64_t most) const {
  const auto digits = text();
  if (!digits) return std::nullopt;
  std::int64_t value = 0;
  const char* end = digits->data() + digits->size();
  const auto parsed = std::from_chars(digits->data(), end, value);
  if (parsed.ec == std::errc{} && parsed.ptr == end && value >= least && value <= most)
    return value;
  error(fmt::format("expected a whole number from {} to {}, not '{:.60}'", least, most, *digits));
  return std::nullopt;
}

std::optional<std::uint64_t> Field::quantity(Keywords<std::uint64_t> units,
                                             std::string_view example) const {
  const auto written = text();
  if (!written) return std::nullopt;
  const std::string_view all = *written;
  const auto unit_at = std::min(all.find_first_not_of("0123456789"), all.size());
  const auto amount = parse_unsigned(all.substr(0, unit_at)).value_or(0);
  constexpr std::uint64_t most = std::uint64_t{1} << 40;
  for (const auto& [unit, factor] : units) {
    if (iequals(trim(all.substr(unit_at)), unit) && amount > 0 && amount <= most / factor)
      return amount * factor;
  }
  error(fmt::format("expected {}, not '{:.60}'", example, all));
  return std::nullopt;
}

std::optional<std::size_t> Field::size() const {
  return quantity({{"", 1}, {"B", 1}, {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}},
                  "a size above zero, such as 512, 64KiB, 4MiB or 1GiB");
}

std::optional<std::chrono::milliseconds> Field::duration() const {
  const auto count =
      quantity({{"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}},
               "a duration above zero with its unit, such as 250ms, 30s, 10m or 24h");
  return count ? std::optional(std::chrono::milliseconds(*count)) : std::nullopt;
}

std::optional<std::filesystem::path> Field::path() const {
  const auto written = text();
  if (!written) return std::nullopt;
  return std::filesystem::path(*document_->source.file).parent_path() / expand_home(*written);
}

std::optional<Glob> Field::glob(Separator separator) const {
  const auto pattern = text();
  return pattern ? glob(*pattern, separator) : std::nullopt;
}

std::optional<Glob> Field::glob(std::string_view pattern, Separator separator) const {
  auto glob = Glob::compile(pattern, separator);
  if (glob) return std::move(*glob);
  error(fmt::format("'{:.60}' is not a valid glob: {}", pattern, glob.error()));
  return std::nullopt;
}

Matcher Field::matcher(Separator separator) const {
  if (is_map()) expect_keys({"any"});
  const auto patterns = is_map() ? (*this)["any"].items() : std::vector{*this};
  if (patterns.empty()) error("'any' needs at least one glob");
  Matcher matcher;
  for (const auto& pattern : patterns) {
    if (!pattern || pattern.is_list()) {
      pattern.error("expected a glob that is not empty, or {any: [globs]}");
    } else if (auto glob = pattern.glob(separator)) {
      matcher.any.push_back(std::move(*glob));
    }
  }
  return matcher;
}

std::optional<std::size_t> Field::word_index(Keys words) const {
  const auto word = text();
  if (!word) return std::nullopt;
  const auto found =
      std::find_if(words.begin(), words.end(), [&](auto one) { return iequals(one, *word); });
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  error(
      fmt::format("'{:.60}' is not one of {}{}", *word, listed(words), did_you_mean(*word, words)));
  return std::nullopt;
}

}  // namespace postern
