#include "console/http/server.hpp"

#include <chrono>
#include <csignal>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "base/text.hpp"
#include "console/http/lock.hpp"

namespace postern::console {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::seconds http_timeout{30};
constexpr std::size_t max_http_connections = 128;
// The head has room for the cookies of every dev server on this host name.
constexpr std::uint32_t max_head_bytes = 64 << 10;
constexpr std::size_t max_body_bytes = std::size_t{256} << 10;
constexpr std::size_t answering_threads = 16;

class HttpSession;

struct Shared {
  const HttpService& service;
  std::list<HttpSession*>& sessions;  // The least recently used first.
  asio::thread_pool& pool;
};

class HttpSession : public std::enable_shared_from_this<HttpSession> {
 public:
  HttpSession(tcp::socket socket, Shared shared) : stream_(std::move(socket)), shared_(shared) {
    shared_.sessions.push_back(this);
  }
  HttpSession(const HttpSession&) = delete;
  HttpSession& operator=(const HttpSession&) = delete;
  ~HttpSession() { shared_.sessions.remove(this); }

  void read() {
    stream_.expires_after(http_timeout);
    auto& parser = parser_.emplace();
    parser.header_limit(max_head_bytes);
    parser.body_limit(max_body_bytes);
    http::async_read(stream_, buffer_, parser,
                     [self = shared_from_this(), &parser](error_code error, std::size_t /*bytes*/) {
                       if (error == http::error::body_limit || error == http::error::header_limit) {
                         self->write({413, R"({"error":"the request is too large"})"}, false);
                       } else if (!error) {
                         self->answer(parser.release());
                       }
                     });
  }

  void evict() {
    shared_.sessions.remove(this);
    stream_.close();
  }

 private:
  void answer(const http::request<http::string_body>& parsed) {
    shared_.sessions.remove(this);
    shared_.sessions.push_back(this);
    HttpRequest request{parsed.method_string(), parsed.target(), {}, parsed.body()};
    for (const auto& field : parsed)
      request.headers.emplace_back(lowercase(field.name_string()), field.value());
    is_head_ = parsed.method() == http::verb::head;
    asio::post(
        shared_.pool, [self = shared_from_this(), request = std::move(request),
                       loop = stream_.get_executor(), keep_alive = parsed.keep_alive()]() mutable {
          HttpReply reply = self->shared_.service.answer(request);
          // The session is moved, so that it can end only on the loop's thread.
          asio::post(loop, [self = std::move(self), reply = std::move(reply),
                            keep_alive]() mutable { self->write(std::move(reply), keep_alive); });
        });
  }

  void write(HttpReply reply, bool keep_alive) {
    response_ = {};
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    for (const auto& [name, value] : security_headers) response_.set(name, value);
    if (reply.status == 401) response_.set(http::field::www_authenticate, "Bearer");
    response_.keep_alive(keep_alive);
    response_.body() = std::move(reply.body);
    response_.prepare_payload();
    if (is_head_) response_.body().clear();
    stream_.expires_after(http_timeout);
    http::async_write(stream_, response_,
                      [self = shared_from_this()](error_code error, std::size_t /*bytes*/) {
                        if (!error && self->response_.keep_alive()) self->read();
                      });
  }

  boost::beast::tcp_stream stream_;
  Shared shared_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
  bool is_head_ = false;
};

}  // namespace

void serve_http(Descriptor listener, bool is_v4, const HttpService& service) {
  std::list<HttpSession*> sessions;
  asio::io_context loop;
  asio::signal_set signals(loop, SIGTERM, SIGINT);
  asio::thread_pool pool(answering_threads);
  tcp::acceptor acceptor(loop, is_v4 ? tcp::v4() : tcp::v6(), listener.release());
  asio::steady_timer back_off(loop);
  std::function<void()> accept = [&] {
    acceptor.async_accept([&](error_code error, tcp::socket socket) {
      if (error) {
        back_off.expires_after(std::chrono::milliseconds(100));
        return back_off.async_wait([&](error_code /*never cancelled*/) { accept(); });
      }
      // Idle connections must not keep the browser out.
      if (sessions.size() >= max_http_connections) sessions.front()->evict();
      socket.set_option(tcp::no_delay(true), error);
      std::make_shared<HttpSession>(std::move(socket), Shared{service, sessions, pool})->read();
      accept();
    });
  };
  accept();
  signals.async_wait([&](error_code /*never cancelled*/, int /*number*/) { loop.stop(); });
  service.on_ready();
  loop.run();
  acceptor.close();
  pool.stop();
  pool.join();
}

}  // namespace postern::console
