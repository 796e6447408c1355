// The places where a request can name a method that many servers act on in place of its own.
#pragma once

#include <string>
#include <vector>

#include "filters/http/message.hpp"

namespace postern {

struct Override {
  std::string place;   // For a person: a header's name, say.
  std::string method;  // Empty if it cannot be read as one.
};

// In the headers, and as `_method` in the query.
std::vector<Override> overrides_in_head(const Request& request);

// Finds `_method` in a form, however the body is split. It holds one short field or line at most.
class FormScanner {
 public:
  // Nothing unless it is a POST that servers read as a form. Rack reads one without a type so.
  static std::optional<FormScanner> of(const Request& request);

  // The overrides that end within these bytes.
  std::vector<Override> feed(std::string_view bytes, bool is_last);

 private:
  enum class Part : std::uint8_t { other, head, value };

  explicit FormScanner(bool is_multipart) : is_multipart_(is_multipart) {}
  void keep(std::string_view bytes);
  std::string method_in_field() const;
  std::string method_in_line();

  bool is_multipart_;
  Part part_ = Part::other;  // Where the multipart part that is named `_method` stands.
  std::string held_;
};

}  // namespace postern
