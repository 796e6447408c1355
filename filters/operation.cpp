#include "filters/operation.hpp"

#include <fmt/core.h>

#include "base/percent_encode.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::size_t max_items = 32;
constexpr std::size_t max_bytes = 4000;  // The audit log cuts any text at 4096.

bool is_plain(char c) {
  return c > ' ' && c < '\x7f' && c != ',' && c != '%' && c != '(' && c != ')' && c != '\\';
}

bool has_item(std::string_view list, std::string_view item) {
  while (!list.empty()) {
    const auto [first, rest] = cut(list, ',');
    if (first == item) return true;
    list = rest.substr(rest.empty() ? 0 : 1);
  }
  return false;
}

}  // namespace

void OperationList::add(std::string_view verb, std::optional<std::string_view> name) {
  const std::size_t size = verb.size() + name.value_or("").size();
  is_cut_ |= size > max_bytes;
  if (is_cut_) return;
  std::string item;
  item.reserve(size + 1);
  append_percent_encoded(item, verb, is_plain);
  if (name) append_percent_encoded(item += ' ', *name, is_plain);
  keep(std::move(item));
}

void OperationList::add_own(std::string_view word) { keep(fmt::format("({})", word)); }

void OperationList::keep(std::string item) {
  if (is_cut_ || has_item(text_, item)) return;
  is_cut_ = ++count_ > max_items || text_.size() + item.size() > max_bytes;
  if (is_cut_) return;
  if (text_.empty()) {
    text_ = std::move(item);
  } else {
    text_.append(", ").append(item);
  }
}

}  // namespace postern
