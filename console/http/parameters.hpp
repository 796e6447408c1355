// What a request says: in its query, or for a POST in a JSON object. Failures throw HttpError.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "console/http/message.hpp"

namespace postern::console {

class Parameters {
 public:
  explicit Parameters(const HttpRequest& request);

  // Empty if it is not given.
  std::string text(std::string_view name) const;
  std::vector<std::string> list(std::string_view name) const;
  std::string required(std::string_view name) const;
  bool is_true(std::string_view name) const { return text(name) == "true"; }
  std::uint64_t number(std::string_view name, std::uint64_t usual, std::uint64_t most) const;

 private:
  void read_query(std::string_view query);
  void read_body(std::string_view body);

  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

}  // namespace postern::console
