// HTTP messages, the same for every version. Framing and hop-by-hop fields belong to the codecs:
// Host, Content-Length, Transfer-Encoding, Connection and Upgrade are never among the headers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace postern {

struct Header {
  std::string_view name;
  std::string_view value;
};

// Fields in order, with names as they were written. Lookups ignore case. Any change ends the life
// of views into it, so a value must be copied before it is added again.
class Headers {
 public:
  class Iterator {
   public:
    Iterator(const Headers& headers, std::size_t index) : headers_(&headers), index_(index) {}
    Header operator*() const { return (*headers_)[index_]; }
    void operator++() { ++index_; }
    bool operator==(const Iterator&) const = default;

   private:
    const Headers* headers_;
    std::size_t index_;
  };

  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, size()}; }
  std::size_t size() const { return fields_.size(); }
  bool empty() const { return fields_.empty(); }
  Header operator[](std::size_t index) const { return view(fields_[index]); }

  // The first value.
  std::optional<std::string_view> get(std::string_view name) const;
  bool has(std::string_view name) const { return get(name).has_value(); }
  std::size_t count(std::string_view name) const;
  // Holds every name and value, among other bytes. What is not in here is in no field.
  std::string_view bytes() const { return text_; }

  void reserve(std::size_t fields, std::size_t bytes);
  void add(std::string_view name, std::string_view value);
  void set(std::string_view name, std::string_view value);
  void set_value(std::size_t index, std::string_view value);
  void remove(std::string_view name);
  template <class Predicate>
  void remove_if(const Predicate& unwanted) {
    std::erase_if(fields_, [&](const Field& field) { return unwanted(view(field)); });
  }

 private:
  struct Span {
    std::uint32_t start;
    std::uint32_t size;
  };
  struct Field {
    Span name;
    Span value;
  };
  Span store(std::string_view text);
  Header view(const Field& field) const {
    return {{text_.data() + field.name.start, field.name.size},
            {text_.data() + field.value.start, field.value.size}};
  }

  std::string text_;
  std::vector<Field> fields_;
};

// What requests and responses share.
struct Head {
  Headers headers;
  bool has_body = false;
  // As declared. The answer to a HEAD request may declare one and have no body.
  std::optional<std::uint64_t> content_length;
  bool is_upgrade = false;
  std::string protocols;  // Of an upgrade: the list that a request offers, or a response's choice.

  // Whether WebSocket is among them.
  bool is_websocket() const;
  void set_body_length(std::uint64_t length) {
    content_length = length;
    has_body = length > 0;
  }
};

struct Request : Head {
  std::string method;
  std::string target;
  std::string authority;  // Host, or :authority. Empty if an HTTP/1.0 client gave none.
  bool is_sent = false;   // It has gone to the origin, and the client can add nothing to it.
};

struct Response : Head {
  int status = 200;
  std::string reason_phrase;  // Empty for the usual one.

  bool is_interim() const { return status < 200 && !is_upgrade; }
};

// A whole response that postern makes itself.
struct Reply {
  Response head;
  std::string body;
  bool waits_for_request = false;  // For a client that reads nothing until it has sent its body.

  static Reply of(int status, std::string_view content_type, std::string body);
};

// RFC 9110, sections 5.6.2 and 5.5.
bool is_token(std::string_view text);
bool is_field_value(std::string_view text);
// RFC 9110, section 7.6.1, and the fields that address a proxy.
bool is_hop_by_hop(std::string_view name);
// RFC 9110, section 6.5.1: not a field that frames, routes, authenticates or describes the content.
bool may_be_trailer(std::string_view name);

}  // namespace postern
