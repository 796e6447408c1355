#pragma once

#include <functional>
#include <utility>
#include <vector>

namespace postern::console {

// As std::stable_partition, which Clang cannot compile without a warning from Debian 12's
// libstdc++.
template <class T, class Predicate>
void move_to_front(std::vector<T>& items, const Predicate& belongs_first) {
  std::vector<T> first;
  std::vector<T> rest;
  for (T& item : items) {
    auto& part = std::invoke(belongs_first, item) ? first : rest;
    part.push_back(std::move(item));
  }
  for (T& item : rest) first.push_back(std::move(item));
  items = std::move(first);
}

}  // namespace postern::console
