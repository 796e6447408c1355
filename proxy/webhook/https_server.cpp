#include "proxy/webhook/https_server.hpp"

#include <csignal>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "base/text.hpp"

namespace postern {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::seconds https_handshake_timeout{10};
// Longer than the API server keeps an idle connection, so that it is the one to close.
constexpr std::chrono::seconds https_request_timeout{100};
constexpr std::size_t max_https_connections = 256;

class HttpsSession : public std::enable_shared_from_this<HttpsSession> {
 public:
  HttpsSession(tcp::socket socket, SSL* tls, const HttpsService& service,
               std::list<HttpsSession*>& all)
      : stream_(std::move(socket), tls), service_(service), all_(all) {
    all_.push_back(this);
  }
  HttpsSession(const HttpsSession&) = delete;
  HttpsSession& operator=(const HttpsSession&) = delete;
  ~HttpsSession() { all_.remove(this); }

  void start() {
    stream_.next_layer().expires_after(https_handshake_timeout);
    stream_.async_handshake(asio::ssl::stream_base::server,
                            [self = shared_from_this()](error_code error) {
                              if (!error) self->read();
                            });
  }

  void evict() {
    all_.remove(this);
    stream_.next_layer().close();
  }

 private:
  void read() {
    stream_.next_layer().expires_after(https_request_timeout);
    auto& parser = parser_.emplace();
    parser.body_limit(service_.max_body_bytes);
    http::async_read(stream_, buffer_, parser,
                     [self = shared_from_this(), &parser](error_code error, std::size_t /*bytes*/) {
                       if (error == http::error::body_limit) {
                         self->write({413, "the request is too large\n"}, false);
                       } else if (!error) {
                         self->answer(parser.release());
                       }
                     });
  }

  void answer(const http::request<http::string_body>& request) {
    all_.remove(this);
    all_.push_back(this);
    write(
        service_.answer(request.method_string(), cut(request.target(), '?').first, request.body()),
        request.keep_alive());
  }

  void write(HttpsReply reply, bool keep_alive) {
    response_ = {};
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    response_.keep_alive(keep_alive);
    response_.body() = std::move(reply.body);
    response_.prepare_payload();
    http::async_write(stream_, response_,
                      [self = shared_from_this()](error_code error, std::size_t /*bytes*/) {
                        if (!error && self->response_.keep_alive()) self->read();
                      });
  }

  asio::ssl::stream<boost::beast::tcp_stream> stream_;
  const HttpsService& service_;
  std::list<HttpsSession*>& all_;  // The least recently used first.
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

void serve_https(Descriptor listener, bool is_v4, ServingCertificate& certificate,
                 const HttpsService& service) {
  std::list<HttpsSession*> sessions;
  asio::io_context loop(1);
  tcp::acceptor acceptor(loop, is_v4 ? tcp::v4() : tcp::v6(), listener.release());
  asio::steady_timer back_off(loop);
  std::function<void()> accept = [&] {
    acceptor.async_accept([&](error_code error, tcp::socket socket) {
      if (error) {
        back_off.expires_after(std::chrono::milliseconds(100));
        return back_off.async_wait([&](error_code /*never cancelled*/) { accept(); });
      }
      // Idle connections must not keep the API server out.
      if (sessions.size() >= max_https_connections) sessions.front()->evict();
      socket.set_option(tcp::no_delay(true), error);
      std::make_shared<HttpsSession>(std::move(socket), certificate.new_session().release(),
                                     service, sessions)
          ->start();
      accept();
    });
  };
  accept();

  asio::signal_set signals(loop, SIGTERM, SIGINT);
  asio::steady_timer drain(loop);
  signals.async_wait([&](error_code /*never cancelled*/, int number) {
    drain.expires_after(number == SIGTERM ? service.drain : std::chrono::seconds());
    drain.async_wait([&](error_code /*never cancelled*/) { loop.stop(); });
  });
  service.on_ready();
  loop.run();
}

}  // namespace postern
