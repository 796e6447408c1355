// Between HTTP/2's header blocks and the message model.
#pragma once

#include <boost/container/small_vector.hpp>
#include <nghttp2/nghttp2.h>

#include "filters/http/message.hpp"
#include "policy/refusal.hpp"

namespace postern {

// nghttp2 has checked each field's characters, and the order and presence of pseudo-fields.
std::optional<Refusal> read_field(Request& request, Header field);
void read_field(Response& response, Header field);
// Once the head is whole.
void join_cookies(Request& request);

// Views of a message's fields, for nghttp2 to copy, which also puts their names in lower case.
class FieldBlock {
 public:
  FieldBlock(const Request& request, bool secure);
  explicit FieldBlock(const Response& response);
  explicit FieldBlock(const Headers& trailers);
  FieldBlock(const FieldBlock&) = delete;
  FieldBlock& operator=(const FieldBlock&) = delete;

  const nghttp2_nv* data() const { return fields_.data(); }
  std::size_t size() const { return fields_.size(); }

 private:
  void add(std::string_view name, std::string_view value);
  void add_all(const Head& head);

  boost::container::small_vector<nghttp2_nv, 24> fields_;
  std::string status_;
  std::string length_;
};

}  // namespace postern
