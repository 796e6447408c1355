// The two binary messages in which a workload names a host: a TLS ClientHello and a DNS query.
#include <optional>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/text.hpp"
#include "certs/openssl.hpp"
#include "policy/authority.hpp"
#include "proxy/dns/message.hpp"
#include "proxy/server/protocol_sniffer.hpp"
#include "test/fuzz/harness.hpp"

namespace postern::fuzz {
namespace {

// Nothing while it is incomplete.
std::optional<std::string> verdict_on(std::string_view bytes) {
  const auto hello = ClientHello::parse(bytes);
  if (!hello) return "(refused)";
  return *hello ? std::optional((*hello)->server_name) : std::nullopt;
}

int note_name(SSL* session, int* /*alert*/, void* /*data*/) {
  const char* name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
  *static_cast<std::optional<std::string>*>(SSL_get_app_data(session)) =
      name == nullptr ? "" : canonical_host(name).value_or("(not a host)");
  return SSL_TLSEXT_ERR_ALERT_FATAL;
}

// Under `tls: skip` these very bytes are forwarded. Nothing if the origin would refuse them.
std::optional<std::string> name_at_origin(std::string_view bytes) {
  static const Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()));
  SSL_CTX_set_tlsext_servername_callback(context.get(), note_name);
  const Owned<SSL> session(SSL_new(context.get()));
  std::optional<std::string> name;
  SSL_set_app_data(session.get(), &name);
  SSL_set_bio(session.get(), BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())),
              BIO_new(BIO_s_null()));
  SSL_accept(session.get());
  ERR_clear_error();
  return name;
}

// The first record, cut into several.
std::string refragmented(std::string_view bytes) {
  const std::string start = big_endian(take_number(bytes, 3), 3);
  const auto length = take_number(bytes, 2);
  std::string records;
  Arrival arrival(bytes.substr(0, length), Split::anywhere);
  for (auto piece = arrival.next(); !piece.empty(); piece = arrival.next())
    records.append(start).append(big_endian(piece.size(), 2)).append(piece);
  return records.append(bytes.substr(length));
}

const FuzzTarget client_hello("client_hello", [](std::string_view input) {
  const DetectedProtocol protocol = detect_protocol(input);
  const auto verdict = verdict_on(input);
  std::string start;
  Arrival arrival(input, Split::anywhere);
  for (auto piece = arrival.next(); !piece.empty(); piece = arrival.next()) {
    start += piece;
    const DetectedProtocol early = detect_protocol(start);
    require(early == DetectedProtocol::undecided || early == protocol,
            "the split changes no protocol");
    const auto early_verdict = verdict_on(start);
    require(!early_verdict || early_verdict == verdict, "the split changes no name");
  }
  if (!verdict || verdict == "(refused)") return;
  require_equal(name_at_origin(input).value_or(*verdict), *verdict, "OpenSSL reads the same name");
  require(verdict_on(refragmented(input)) == verdict, "the size of records changes nothing");
});

struct Question {
  std::vector<std::string> labels;
  std::uint64_t type_and_class;
  bool operator==(const Question&) const = default;
};

// RFC 1035, section 4.1.4. `rest` is a part of `message`, and is left after the question.
Question take_question(std::string_view message, std::string_view& rest) {
  Question question{};
  std::string_view elsewhere;
  for (std::string_view* name = &rest; const auto length = take_number(*name, 1);) {
    if (length >= 0xc0) {
      elsewhere = message.substr((length - 0xc0) << 8 | take_number(*name, 1));
      name = &elsewhere;
    } else {
      name->remove_prefix(question.labels.emplace_back(name->substr(0, length)).size());
    }
  }
  question.type_and_class = take_number(rest, 4);
  return question;
}

void check_answer(std::string_view query, std::string_view reply, const DnsQuestion& asked,
                  std::string_view address) {
  constexpr std::size_t header_bytes = 12;
  std::string_view rest = query.substr(header_bytes);
  const Question question = take_question(query, rest);
  require(std::ranges::equal(question.labels, split(asked.host, '.'), iequals),
          "the name that is looked up is the one that was asked for");
  rest = reply.substr(header_bytes);
  require(take_question(reply, rest) == question, "the reply repeats the question");
  require_equal(reply.substr(4, 4), big_endian(address.empty() ? 0x10000 : 0x10001, 4),
                "the reply has one answer at most");
  if (address.empty()) return;
  require(take_question(reply, rest) == question, "the answer is to the question");
  take_number(rest, 4);  // Its lifetime.
  const auto length = take_number(rest, 2);
  require_equal(rest.substr(0, length), address, "the answer is the address");
}

const FuzzTarget dns("dns", [](std::string_view input) {
  std::optional<DnsQuestion> asked;
  std::string_view address;
  const DnsReply reply = reply_to_dns(input, [&](const DnsQuestion& question) -> DnsAnswer {
    asked = question;
    if (question.type == DnsQuestion::Type::other) return {DnsAnswer::Result::empty};
    address = question.type == DnsQuestion::Type::a ? "four" : "sixteen bytes...";
    return {DnsAnswer::Result::address, address.size() == 4 ? IpAddress::from_v4(address.begin())
                                                            : IpAddress::from_v6(address.begin())};
  });
  const bool is_query = input.size() >= 12 && (input[2] & 0x80) == 0;
  require(reply.bytes.empty() != is_query, "every query gets a reply, and nothing else does");
  if (!is_query) return;
  require(reply.bytes.size() <= 512, "the reply fits any datagram");
  // RFC 1035, section 4.1.1: the id, the opcode and the wish for recursion are copied.
  require_equal(reply.bytes.substr(0, 3),
                std::string(input.substr(0, 2)) + static_cast<char>((input[2] & 0x79) | 0x80),
                "the client can match the reply to its query");
  if (asked) check_answer(input, reply.bytes, *asked, address);
});

}  // namespace
}  // namespace postern::fuzz
