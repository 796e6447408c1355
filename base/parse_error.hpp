#pragma once

#include <string>

#include <boost/system/result.hpp>

namespace postern {

struct ParseError {
  std::string message;  // For a person.
  bool is_out_of_memory = false;
};

template <class T>
using Parsed = boost::system::result<T, ParseError>;

}  // namespace postern
