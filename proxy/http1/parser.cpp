#include "proxy/http1/parser.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/http/hop_by_hop.hpp"

namespace postern {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using BeastText = boost::beast::string_view;

// Finds the end of a head, and checks its lines, looking at each byte once.
class HeadScanner {
 public:
  // The head's size, or 0 while it is incomplete.
  Result<std::size_t> scan(std::string_view input, const Limits& limits) {
    const auto allowed = input.substr(0, limits.max_head_bytes);
    for (std::size_t end = 0; (end = allowed.find('\n', searched_)) != std::string_view::npos;) {
      const auto line = allowed.substr(line_start_, end - line_start_);
      searched_ = line_start_ = end + 1;
      // RFC 9112, sections 2.2 and 5.2.
      if (!line.ends_with('\r')) return malformed("a line of the head ends in a bare line feed");
      if (line.size() == 1) return line_start_;
      if (line[0] == ' ' || line[0] == '\t')
        return malformed("a header is folded over several lines");
      if (lines_++ > limits.max_header_fields) {
        return malformed(fmt::format("the head has over {} fields (limits.max_header_fields)",
                                     limits.max_header_fields));
      }
    }
    searched_ = allowed.size();
    if (allowed.size() < limits.max_head_bytes) return std::size_t{0};
    return malformed(fmt::format("the head is over {} bytes long (limits.max_head_bytes)",
                                 limits.max_head_bytes));
  }
  bool has_begun() const { return lines_ > 0; }
  void restart() { *this = {}; }
  std::size_t lines() const { return lines_; }

 private:
  std::size_t line_start_ = 0;
  std::size_t searched_ = 0;
  std::size_t lines_ = 0;
};

}  // namespace

// What Beast has found. It stands apart from Beast's parser, whose type depends on the direction.
class Http1Parser::Engine {
 public:
  Engine(Head& head, Headers& trailers, const Limits& limits)
      : head_(head), trailers_(trailers), limits_(limits) {}
  virtual ~Engine() = default;

  Result<bool> read_head(std::string_view& input);
  Result<Piece> read_body(std::string_view& input);
  virtual bool is_done() const = 0;
  virtual bool needs_close() const = 0;

  int version = 11;
  bool keeps_alive = false;
  // Once a body's framing is in doubt, so is all that follows, however well it would parse.
  std::optional<Refusal> broken;

 protected:
  virtual std::size_t put(std::string_view input, error_code& error) = 0;
  virtual bool is_response() const = 0;
  virtual std::optional<Refusal> finish_head(const HopByHop& connection) = 0;
  void add_field(http::field known, std::string_view name, std::string_view value);
  void finish_trailers();
  std::optional<Refusal> check_framing() const;
  std::optional<Refusal> check_chunk_framing(std::string_view framing) const;

  Head& head_;
  Headers& trailers_;
  const Limits& limits_;
  HeadScanner scanner_;
  bool has_head_ = false;
  std::string_view piece_;
  std::string_view host_;
  std::string connection_;  // Its values, in a message that can have trailers.
  int hosts_ = 0;
  int lengths_ = 0;
  int codings_ = 0;
  bool has_strange_framing_ = false;
};

void Http1Parser::Engine::add_field(http::field known, std::string_view name,
                                    std::string_view value) {
  if (has_head_) {
    if (may_be_trailer(name)) trailers_.add(name, value);
  } else if (known == http::field::host) {
    host_ = value;
    ++hosts_;
  } else if (known == http::field::content_length) {
    head_.content_length = parse_unsigned(value);
    has_strange_framing_ |= !head_.content_length;
    ++lengths_;
  } else if (known == http::field::transfer_encoding) {
    has_strange_framing_ |= !iequals(value, "chunked");
    ++codings_;
  } else {
    head_.headers.add(name, value);
  }
}

// RFC 9110, section 7.6.1: Connection names trailers too.
void Http1Parser::Engine::finish_trailers() {
  if (trailers_.empty() || connection_.empty()) return;
  trailers_.add("Connection", connection_);
  drop_hop_by_hop(trailers_);
}

// RFC 9112, section 6.3, without its leniency.
std::optional<Refusal> Http1Parser::Engine::check_framing() const {
  if (lengths_ + codings_ > 1) return malformed("the body's length is given more than once");
  if (has_strange_framing_)
    return malformed("the body must have a plain Content-Length, or be just chunked");
  if (codings_ > 0 && version < 11) return malformed("HTTP/1.0 has no Transfer-Encoding");
  return std::nullopt;
}

Result<bool> Http1Parser::Engine::read_head(std::string_view& input) {
  // RFC 9112, section 2.2: some clients end a body with a line end too many.
  while (!scanner_.has_begun() && input.starts_with("\r\n")) {
    input.remove_prefix(2);
    scanner_.restart();
  }
  const auto size = scanner_.scan(input, limits_);
  if (!size) return size.error();
  // A server of another protocol would be waited for until it happened to send an empty line.
  if (is_response() && scanner_.has_begun() && !input.starts_with("HTTP/"))
    return malformed("it is not HTTP/1");
  if (*size == 0) return false;

  std::string_view text = input.substr(0, *size);
  std::string mended;
  if (text.starts_with("HTTP/") && text.find('\r') == std::string_view("HTTP/1.1 200").size()) {
    // Beast insists on the space before a phrase that is not there.
    text = mended.assign(text).insert(text.find('\r'), " ");
  }
  head_.headers.reserve(scanner_.lines() + 1, text.size());
  error_code error;
  put(text, error);
  if (error) return malformed("the head is not valid HTTP/1: " + error.message());
  has_head_ = true;
  if (auto refusal = check_framing()) return std::move(*refusal);
  head_.has_body = !is_done();
  if (codings_ > 0) {
    for (const auto [name, value] : head_.headers) {
      if (iequals(name, "connection")) connection_.append(value).append(",");
    }
  }
  const HopByHop connection = drop_hop_by_hop(head_.headers);
  keeps_alive =
      !connection.wants_close && (version >= 11 || connection.wants_keep_alive) && !needs_close();
  if (auto refusal = finish_head(connection)) return std::move(*refusal);
  input.remove_prefix(*size);
  return true;
}

// `framing` is a chunk's size line, or a start of one, and after the last the trailers.
std::optional<Refusal> Http1Parser::Engine::check_chunk_framing(std::string_view framing) const {
  if (framing.starts_with("\r\n")) framing.remove_prefix(2);
  const auto [line, rest] = cut(framing, '\n');
  if (line.size() > limits_.max_chunk_line_bytes) {
    return malformed(
        fmt::format("a chunk's size line is over {} bytes long (limits.max_chunk_line_bytes)",
                    limits_.max_chunk_line_bytes));
  }
  if (rest.size() > limits_.max_trailer_bytes) {
    return malformed(fmt::format("the trailers are over {} bytes long (limits.max_trailer_bytes)",
                                 limits_.max_trailer_bytes));
  }
  if (line.size() < framing.size() && !line.ends_with('\r'))
    return malformed("a chunk's size line ends in a bare line feed");
  if (contains(framing, "\n ") || contains(framing, "\n\t"))
    return malformed("a trailer is folded over several lines");
  return std::nullopt;
}

Result<Piece> Http1Parser::Engine::read_body(std::string_view& input) {
  piece_ = {};
  while (!is_done() && piece_.empty()) {
    if (input.empty()) return Piece::none_yet();
    // Beast throws at a field of 64 KiB, which trailers could otherwise reach.
    const auto offered = input.substr(0, std::size_t{1} << 16);
    error_code error;
    const std::size_t used = put(offered, error);
    if (error && error != http::error::need_more)
      return malformed("the body's framing is not valid: " + error.message());
    if (piece_.empty()) {
      if (auto refusal = check_chunk_framing(error ? offered : offered.substr(0, used)))
        return std::move(*refusal);
    }
    input.remove_prefix(used);
    if (error) return Piece::none_yet();
  }
  return piece_.empty() ? Piece::end() : Piece::of(piece_);
}

namespace {

template <class Message>
class BeastEngine final : public Http1Parser::Engine,
                          private http::basic_parser<std::is_same_v<Message, Request>> {
  using Beast = http::basic_parser<std::is_same_v<Message, Request>>;

 public:
  BeastEngine(Message& message, Headers& trailers, const Limits& limits, bool is_bodiless)
      : Engine(message, trailers, limits), message_(message) {
    this->header_limit(static_cast<std::uint32_t>(limits.max_head_bytes + 1));
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
    this->skip(is_bodiless);
  }

  bool is_done() const override { return Beast::is_done(); }
  bool needs_close() const override { return this->need_eof() && !is_done(); }

 private:
  std::size_t put(std::string_view input, error_code& error) override {
    return Beast::put(boost::asio::const_buffer(input.data(), input.size()), error);
  }

  bool is_response() const override { return std::is_same_v<Message, Response>; }

  std::optional<Refusal> finish_head(const HopByHop& connection) override {
    if constexpr (std::is_same_v<Message, Request>) {
      // RFC 9112, section 3.2.
      if (hosts_ > 1 || (host_.empty() && version >= 11))
        return malformed("the request must have exactly one Host");
      message_.authority = host_;
      if (version >= 11) take_offers(message_, connection.upgrade);
    } else {
      if (message_.status < 100) return malformed("the status is below 100");
      // RFC 9110, section 8.6. Some origins declare one all the same, and clients then choke on it.
      if (message_.status < 200 || message_.status == 204) message_.content_length.reset();
      message_.is_upgrade = message_.status == 101;
      if (message_.is_upgrade) message_.protocols = connection.upgrade;
      if (message_.is_upgrade && message_.protocols.empty())
        return malformed("the upgrade names no protocol");
    }
    return std::nullopt;
  }

  void on_request_impl(http::verb /*known*/, BeastText method, BeastText target, int number,
                       error_code& /*error*/) override {
    if constexpr (std::is_same_v<Message, Request>) {
      message_.method = std::string_view(method);
      message_.target = std::string_view(target);
    }
    version = number;
  }
  void on_response_impl(int status, BeastText reason_phrase, int number,
                        error_code& /*error*/) override {
    if constexpr (std::is_same_v<Message, Response>) {
      message_.status = status;
      message_.reason_phrase = std::string_view(reason_phrase);
    }
    version = number;
  }
  void on_field_impl(http::field known, BeastText name, BeastText value,
                     error_code& /*error*/) override {
    add_field(known, name, value);
  }
  std::size_t on_body_impl(BeastText bytes, error_code& /*error*/) override {
    piece_ = bytes;
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, BeastText bytes,
                                 error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_header_impl(error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, BeastText /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override { finish_trailers(); }

  Message& message_;
};

}  // namespace

Http1Parser::Http1Parser(Request& request, Headers& trailers, const Limits& limits)
    : engine_(std::make_unique<BeastEngine<Request>>(request, trailers, limits, false)) {}
Http1Parser::Http1Parser(Response& response, Headers& trailers, const Limits& limits,
                         bool is_bodiless)
    : engine_(std::make_unique<BeastEngine<Response>>(response, trailers, limits, is_bodiless)) {}
Http1Parser::~Http1Parser() = default;

Result<bool> Http1Parser::read_head(std::string_view& input) { return engine_->read_head(input); }

Result<Piece> Http1Parser::read_body(std::string_view& input) {
  if (engine_->broken) return *engine_->broken;
  auto piece = engine_->read_body(input);
  if (!piece) engine_->broken = piece.error();
  return piece;
}

bool Http1Parser::is_done() const { return engine_->is_done() && !engine_->broken; }
bool Http1Parser::needs_close() const { return engine_->needs_close(); }
bool Http1Parser::is_http10() const { return engine_->version < 11; }
bool Http1Parser::keeps_alive() const { return engine_->keeps_alive; }

}  // namespace postern
