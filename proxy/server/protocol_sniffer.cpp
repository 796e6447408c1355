#include "proxy/server/protocol_sniffer.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/http/message.hpp"
#include "policy/authority.hpp"

namespace postern {
namespace {

constexpr char handshake_record = 22;
constexpr std::size_t client_hello_message = 1;
constexpr std::size_t server_name_extension = 0;
constexpr std::size_t max_method_length = 32;

// Big-endian fields. Past the end it yields nothing, and remembers that.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  std::string_view take(std::size_t count) {
    ran_out_ |= count > bytes_.size();
    const auto taken = bytes_.substr(0, count);
    bytes_.remove_prefix(taken.size());
    return taken;
  }
  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }
  // A length of `width` bytes, then that many.
  std::string_view vector(std::size_t width) { return take(number(width)); }
  bool empty() const { return bytes_.empty(); }
  bool ran_out() const { return ran_out_; }

 private:
  std::string_view bytes_;
  bool ran_out_ = false;
};

Refusal bad_hello() { return malformed("the TLS ClientHello is not valid"); }

// RFC 8446, section 4.1.2, and RFC 6066, section 3.
Result<std::optional<ClientHello>> read_hello(Reader hello) {
  hello.take(2 + 32);  // Version and random.
  hello.vector(1);     // Session.
  hello.vector(2);     // Cipher suites.
  hello.vector(1);     // Compression.
  Reader extensions(hello.empty() ? "" : hello.vector(2));
  ClientHello result;
  while (!extensions.empty()) {
    const std::size_t type = extensions.number(2);
    Reader data(extensions.vector(2));
    if (type != server_name_extension) continue;
    Reader names(data.vector(2));
    const bool is_host_name = names.number(1) == 0;
    const auto host = canonical_host(names.vector(2));
    // With two names, the origin might pick the other.
    if (!is_host_name || names.ran_out() || !names.empty() || !data.empty() ||
        !result.server_name.empty())
      return bad_hello();
    if (!host) return malformed("the TLS server name is not a valid host name");
    result.server_name = *host;
  }
  if (hello.ran_out() || !hello.empty() || extensions.ran_out()) return bad_hello();
  return std::optional(std::move(result));
}

}  // namespace

DetectedProtocol detect_protocol(std::string_view bytes) {
  if (bytes.starts_with(handshake_record)) return DetectedProtocol::tls;
  constexpr std::string_view preface = "PRI * HTTP/2.0";
  if (bytes.starts_with(preface)) return DetectedProtocol::http2;
  if (preface.starts_with(bytes)) return DetectedProtocol::undecided;

  bytes.remove_prefix(std::min({bytes.find_first_not_of("\r\n"), bytes.size(), max_method_length}));
  const auto [method, target] = cut(bytes.substr(0, 2 * max_method_length), ' ');
  if (bytes.empty()) return DetectedProtocol::undecided;
  if (!is_token(method) || method.size() > max_method_length) return DetectedProtocol::other;
  const std::string start = lowercase(target.substr(0, 4));
  if (start.starts_with('/') || start.starts_with("* ") || start == "http" ||
      bytes.starts_with("CONNECT "))
    return DetectedProtocol::http1;
  return std::string_view("http").starts_with(start) || start == "*" ? DetectedProtocol::undecided
                                                                     : DetectedProtocol::other;
}

Result<std::optional<ClientHello>> ClientHello::parse(std::string_view bytes) {
  std::string messages;
  for (Reader records(bytes.substr(0, max_bytes)); !records.empty();) {
    if (records.number(1) != handshake_record) return bad_hello();
    records.take(2);  // Version.
    const auto fragment = records.vector(2);
    if (records.ran_out()) break;
    messages += fragment;
    Reader message(messages);
    if (fragment.empty() || message.number(1) != client_hello_message) return bad_hello();
    const auto body = message.vector(3);
    if (!message.ran_out()) return read_hello(Reader(body));
  }
  if (bytes.size() < max_bytes) return std::optional<ClientHello>();
  return malformed(fmt::format("the TLS ClientHello is over {} bytes long", max_bytes));
}

}  // namespace postern
