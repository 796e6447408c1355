// The JSON-RPC messages in a request's body.
#pragma once

#include <string_view>

#include <boost/container/small_vector.hpp>

#include "base/json/json.hpp"
#include "filters/whole_body.hpp"

namespace postern::jsonrpc {

struct Message {
  json::Value whole;
  json::Value id;           // Absent in a notification.
  std::string_view method;  // Empty in a response.

  bool is_response() const { return method.empty(); }
};

struct Batch {
  json::Document document;
  boost::container::small_vector<Message, 1> messages;

  // Refuses all of `text` if any part of it is not a message.
  static Result<Batch> parse(std::string_view text);
  bool is_array() const { return document.root().is_array(); }
};

// As WholeBody::read, within the selected endpoint's limit. Refuses a head that would have the
// server read anything but this text.
Step read_body(const Call& call, WholeBody& body);

// A GET that asks for the server's event stream, given that it has no body.
bool opens_stream(const Request& request);

}  // namespace postern::jsonrpc
