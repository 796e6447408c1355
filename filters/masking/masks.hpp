// What to hide in a response: the forms of each secret that its origin may know.
#pragma once

#include <memory>

#include <boost/container/small_vector.hpp>

namespace postern {

class SecretPatterns;

using Masks = boost::container::small_vector<std::shared_ptr<const SecretPatterns>, 2>;

}  // namespace postern
