// Descriptors with a word for what each is, as one process hands them to another.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <fcntl.h>

#include "base/descriptor.hpp"

namespace postern {

using NamedDescriptor = std::pair<std::string, Descriptor>;
using NamedDescriptors = std::vector<NamedDescriptor>;

// Removes the first that fits. None if there is no such one.
template <class Fits>
Descriptor take_if(NamedDescriptors& all, const Fits& fits) {
  const auto found = std::ranges::find_if(all, fits);
  if (found == all.end()) return Descriptor();
  Descriptor taken = std::move(found->second);
  all.erase(found);
  return taken;
}

inline Descriptor take_named(NamedDescriptors& all, std::string_view name) {
  return take_if(all, [&](const NamedDescriptor& one) { return one.first == name; });
}

// Throws std::system_error.
inline Descriptor duplicate(const Descriptor& descriptor) {
  Descriptor copy(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) throw std::system_error(errno, std::generic_category(), "cannot copy a descriptor");
  return copy;
}

}  // namespace postern
