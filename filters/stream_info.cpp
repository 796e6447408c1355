#include "filters/stream_info.hpp"

#include <algorithm>

namespace postern {

std::string_view name_of(Decision decision) {
  switch (decision) {
    case Decision::allow: return "allow";
    case Decision::deny: return "deny";
    case Decision::audit: return "audit";
  }
  __builtin_unreachable();
}

void StreamInfo::set_field(std::string_view name, AuditField::Value value) {
  const auto field = std::ranges::find(fields_, name, &AuditField::name);
  if (field == fields_.end()) {
    fields_.push_back({name, std::move(value)});
  } else {
    field->value = std::move(value);
  }
}

bool StreamInfo::add_to_list(std::string_view name, std::string_view item) {
  using List = std::vector<std::string>;
  auto field = std::ranges::find(fields_, name, &AuditField::name);
  if (field == fields_.end()) field = fields_.insert(field, {name, List()});
  auto& list = std::get<List>(field->value);
  if (std::ranges::count(list, item) > 0) return false;
  list.emplace_back(item);
  return true;
}

std::string_view StreamInfo::text_of(std::string_view name) const {
  const auto field = std::ranges::find(fields_, name, &AuditField::name);
  const auto* text = field == fields_.end() ? nullptr : std::get_if<std::string>(&field->value);
  return text == nullptr ? std::string_view() : *text;
}

std::string_view StreamInfo::policy() const {
  return verdict.endpoint == nullptr ? std::string_view() : verdict.endpoint->entry->key;
}

}  // namespace postern
