#include <fmt/core.h>

#include "proxy/http1/parser.hpp"
#include "proxy/http1/writer.hpp"
#include "proxy/server/protocol_sniffer.hpp"
#include "test/unit/property.hpp"

namespace postern {
namespace {

using Texts = std::vector<std::string>;

std::string describe(const Headers& headers) {
  std::string text;
  for (const auto [name, value] : headers) text += fmt::format("<{}|{}>", name, value);
  return text;
}
std::string describe(const Request& request) {
  return fmt::format("{} {} {} {}", request.method, request.target, request.authority,
                     describe(request.headers));
}
std::string describe(const Response& response) {
  return fmt::format("{} {} {}", response.status, response.reason_phrase,
                     describe(response.headers));
}

template <class Message>
std::string describe(const Message& message, std::string_view body, const Headers& trailers,
                     std::string_view rest) {
  return fmt::format("{} body={} trailers={} rest={}", describe(message), body, describe(trailers),
                     rest);
}

Http1Parser parser_for(Request& request, Headers& trailers, const Limits& limits) {
  return {request, trailers, limits};
}
Http1Parser parser_for(Response& response, Headers& trailers, const Limits& limits) {
  return {response, trailers, limits, false};
}

// Feeds the parser `step` bytes at a time. Yields the message, "refused" or "incomplete".
template <class Message = Request>
std::string parse(std::string_view wire, std::size_t step = SIZE_MAX, const Limits& limits = {}) {
  Message message;
  Headers trailers;
  Http1Parser parser = parser_for(message, trailers, limits);
  std::string body;
  std::string pending;
  bool has_head = false;
  while (!wire.empty()) {
    pending += wire.substr(0, step);
    wire.remove_prefix(std::min(step, wire.size()));
    std::string_view input = pending;
    const auto head = has_head ? Result<bool>(true) : parser.read_head(input);
    if (!head) return "refused";
    has_head = *head;
    while (has_head) {
      const auto piece = parser.read_body(input);
      if (!piece) return "refused";
      if (piece->is_end())
        return describe(message, body, trailers, std::string(input).append(wire));
      if (!piece->has_bytes()) break;
      body += piece->bytes;
    }
    pending = std::string(input);
  }
  return "incomplete";
}

Headers any_fields() {
  Headers fields;
  for (auto left = below(4); left > 0; --left) {
    fields.add("X-" + run_of({"a", "B", "_", "1"}, 3),
               below(4) == 0 ? "" : "v" + run_of({" ", "\t", ":", ",", "\"", "\xe9"}, 4) + "w");
  }
  return fields;
}

// A message with any body in any framing, as it is written and as it should be read.
template <class Message, class WriteHead>
std::pair<std::string, std::string> complete(Message message, const WriteHead& write_head) {
  const Texts bytes{"a", "\r\n", "0\r\n\r\n", std::string(1, '\0'), "GET / HTTP/1.1\r\n"};
  message.headers = any_fields();
  message.has_body = true;
  std::string body;
  std::string framed;
  Headers trailers;
  if (below(2) == 0) {
    framed = body = run_of(bytes, 5);
    message.set_body_length(body.size());
  } else {
    for (auto left = below(4); left > 0; --left) {
      const auto chunk = one_of(bytes) + run_of(bytes, 3);
      body += chunk;
      framed += write_chunk_start(chunk.size()) + chunk + "\r\n";
    }
    trailers = any_fields();
    framed += write_last_chunk(trailers);
  }
  return {write_head(message, framing_of(message)) + framed + "next",
          describe(message, body, trailers, "next")};
}

std::pair<std::string, std::string> any_request() {
  return complete(Request{{},
                          one_of({"GET", "POST", "M-SEARCH"}),
                          "/" + run_of({"a", "/", "%2F", "?", "="}, 5),
                          one_of({"a.test", "[2001:db8::1]:8"})},
                  write_request_head);
}

TEST(Http1, AWrittenRequestIsParsedAsItselfInAnySplit) {
  for_all([] {
    const auto [wire, expected] = any_request();
    RC_ASSERT(parse(wire) == expected);
    RC_ASSERT(parse(wire, 1) == expected);
    RC_ASSERT(parse(wire, 1 + below(wire.size())) == expected);
  });
}

TEST(Http1, AWrittenResponseIsParsedAsItselfInAnySplit) {
  for_all([] {
    const auto [wire, expected] =
        complete(Response{{}, std::array{200, 404, 599}[below(3)], one_of({"OK", "Two Words"})},
                 [](const Response& head, Framing framing) {
                   return write_response_head(head, framing, "");
                 });
    RC_ASSERT(parse<Response>(wire) == expected);
    RC_ASSERT(parse<Response>(wire, 1 + below(wire.size())) == expected);
  });
}

TEST(Http1, ADamagedRequestIsAcceptedInEverySplitOrInNone) {
  for_all([] {
    auto wire = any_request().first;
    wire.replace(below(wire.size()), below(3),
                 one_of({"", "\n", "\r", "\r\n", " ", ":", ";", "0", std::string(1, '\0')}));
    const auto accepted = [&](std::size_t step) {
      const auto outcome = parse(wire, step);
      return outcome == "incomplete" ? "refused" : outcome;
    };
    RC_LOG() << rc::toString(wire);
    RC_ASSERT(accepted(1) == accepted(SIZE_MAX));
    RC_ASSERT(accepted(1 + below(wire.size())) == accepted(SIZE_MAX));
  });
}

TEST(Http1, ARequestThatIsCutNeverLooksComplete) {
  for_all([] {
    const auto wire = any_request().first;
    RC_ASSERT(parse(wire.substr(0, below(wire.size() - 4))) == "incomplete");
  });
}

void expect_refused(const std::string& wire, const Limits& limits = {}) {
  for (const std::size_t step : {std::size_t{1}, SIZE_MAX})
    EXPECT_EQ(parse(wire, step, limits), "refused") << testing::PrintToString(wire) << " " << step;
}

const std::string post = "POST / HTTP/1.1\r\nHost: a.test\r\n";
const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";

TEST(Http1, RefusesAmbiguousHeads) {
  for (const auto* fields :
       {"Content-Length: 5\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 5", "Content-Length: 5\r\nContent-Length: 5",
        "Content-Length: 5, 5", "Content-Length: +5", "Content-Length: 0x5", "Content-Length:",
        "Content-Length: 18446744073709551621", "Content-Length : 5", "Transfer-Encoding: identity",
        "Transfer-Encoding: gzip, chunked", "Transfer-Encoding: chunked, chunked",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding:\r\n chunked", "X: a\nContent-Length: 5", "X: a\rContent-Length: 5",
        ": a", "Host: a.test"})
    expect_refused(post + fields + "\r\n\r\n0\r\n\r\n");
  for (const auto* head :
       {"GET / HTTP/1.1", "GET / HTTP/1.2\r\nHost: a", "GET  / HTTP/1.1\r\nHost: a", "GET /",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked"})
    expect_refused(head + std::string("\r\n\r\n"));
}

TEST(Http1, RefusesAmbiguousChunks) {
  for (const auto* body : {"1\na\r\n0\r\n\r\n", "1\r\na\n0\r\n\r\n", "1\r\nab\r\n0\r\n\r\n",
                           "0x1\r\na\r\n0\r\n\r\n", "+1\r\na\r\n0\r\n\r\n", " 1\r\na\r\n0\r\n\r\n",
                           "1;x\ny\r\na\r\n0\r\n\r\n", "10000000000000001\r\na\r\n0\r\n\r\n",
                           "0\r\nX: a\r\n b\r\n\r\n", "0\r\nX: a\nY: b\r\n\r\n"})
    expect_refused(chunked + body);
}

TEST(Http1, DropsTrailersThatCouldChangeTheMessage) {
  EXPECT_EQ(parse(chunked + "1;x=y\r\na\r\n0\r\nHost: b.test\r\nX: 1\r\n\r\n"),
            "POST / a.test  body=a trailers=<X|1> rest=");
}

TEST(Http1, RefusesInputPastALimitWithoutWaitingForItsEnd) {
  Limits limits;
  limits.max_head_bytes = 1024;
  limits.max_header_fields = 3;
  limits.max_trailer_bytes = limits.max_chunk_line_bytes = 64;
  EXPECT_EQ(parse(post + "A: 1\r\nB: 2\r\n", 1, limits), "incomplete");
  expect_refused(post + "A: 1\r\nB: 2\r\nC: 3\r\n", limits);
  expect_refused(post + "A: " + std::string(1024, 'a'), limits);
  expect_refused(chunked + "1;" + std::string(64, 'a'), limits);
  expect_refused(chunked + "0\r\nA: " + std::string(64, 'a'), limits);
}

std::string with_length(std::size_t width, const std::string& bytes) {
  std::string text;
  while (width-- > 0) text += static_cast<char>(bytes.size() >> (8 * width));
  return text + bytes;
}

std::string name_entry(const std::string& host) { return '\0' + with_length(2, host); }
std::string name_extension(const std::string& entries) {
  return std::string(2, '\0') + with_length(2, with_length(2, entries));
}
std::string padding(std::size_t size) {
  return std::string("\0\x15", 2) + with_length(2, std::string(size, '\0'));
}

std::string hello_with(const std::string& extensions, std::size_t record_size = 16384) {
  const auto message = "\x01" + with_length(3, "\x03\x03" + std::string(32, 'r') +
                                                   with_length(1, "") + with_length(2, "\x13\x01") +
                                                   with_length(1, std::string(1, '\0')) +
                                                   with_length(2, extensions));
  std::string records;
  for (std::size_t at = 0; at < message.size(); at += record_size)
    records += "\x16\x03\x01" + with_length(2, message.substr(at, record_size));
  return records;
}

std::string name_in(std::string_view bytes) {
  const auto hello = ClientHello::parse(bytes);
  if (!hello) return "refused";
  return hello->has_value() ? hello->value().server_name : "incomplete";
}

TEST(ClientHello, IsReadAcrossRecordsAndOnlyOnceWhole) {
  for_all([] {
    const auto bytes =
        hello_with(padding(below(300)) + name_extension(name_entry("API.test.")), 1 + below(400));
    RC_ASSERT(name_in(bytes) == "api.test");
    RC_ASSERT(name_in(bytes.substr(0, below(bytes.size()))) == "incomplete");
  });
}

TEST(ClientHello, NeverYieldsANameThatIsNotInIt) {
  for_all([] {
    auto bytes = hello_with(name_extension(name_entry("api.test")) + padding(4));
    bytes[below(bytes.size())] = static_cast<char>(below(32));
    const auto name = name_in(bytes);
    RC_ASSERT(name == "api.test" || name.empty() || name == "refused" || name == "incomplete");
  });
}

TEST(ClientHello, RefusesAnAmbiguousNameAndAnOversizedHello) {
  const auto entry = name_entry("a.test");
  EXPECT_EQ(name_in(hello_with(padding(1))), "");
  for (const auto& extensions :
       {name_extension(entry + entry), name_extension(entry) + name_extension(entry),
        name_extension(name_entry(std::string("a\0.test", 7))), name_extension(name_entry("")),
        name_extension(entry) + "x", padding(ClientHello::max_bytes)})
    EXPECT_EQ(name_in(hello_with(extensions)), "refused");
}

TEST(DetectedProtocol, IsToldFromTheFirstBytes) {
  EXPECT_EQ(detect_protocol(hello_with("")), DetectedProtocol::tls);
  EXPECT_EQ(detect_protocol("PRI * HTTP/2.0\r\n"), DetectedProtocol::http2);
  for (const auto* bytes : {"GET /", "\r\nPUT http://a", "OPTIONS * H", "CONNECT a"})
    EXPECT_EQ(detect_protocol(bytes), DetectedProtocol::http1) << bytes;
  for (const auto* bytes : {"", "GE", "GET ", "PRI * H"})
    EXPECT_EQ(detect_protocol(bytes), DetectedProtocol::undecided) << bytes;
  for (const auto* bytes : {"SSH-2.0-x\r\n", "EHLO a.test\r\n", "\x01\x02"})
    EXPECT_EQ(detect_protocol(bytes), DetectedProtocol::other) << bytes;
}

}  // namespace
}  // namespace postern
