#include "test/fuzz/codecs.hpp"

#include <array>

#include <sys/socket.h>

#include "proxy/http1/client.hpp"
#include "proxy/http1/server.hpp"
#include "proxy/http2/client.hpp"
#include "proxy/http2/server.hpp"

namespace postern::fuzz {
namespace {

const Limits usual_limits;
const Limits small_limits{.max_head_bytes = 512,
                          .max_header_fields = 12,
                          .max_trailer_bytes = 64,
                          .max_chunk_line_bytes = 32,
                          .http2_streams = 3};

const Limits& limits_for(Author author) {
  return author == Author::peer ? small_limits : usual_limits;
}

const Whole<Request> plain_get{{{}, "GET", "/", "example.test"}};

// Comes back after the loop has asked the kernel for events.
Task<bool> round_trip() {
  return await_callback<bool>([](const std::function<void(bool)>& deliver) { deliver(true); });
}

using Codec = std::function<Task<>(std::unique_ptr<Stream>)>;

// Plays the peer. The codec is cancelled once it has had every byte, and nothing more to do.
Task<> play(const Codec& codec, std::string_view input, Split split, std::string& output) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "sockets open");
  const Descriptor peer(ends[0]);
  Signal finished;
  Task<> running = codec(std::make_unique<Stream>(AsyncFd(Descriptor(ends[1]))));
  running.start(finished);
  Arrival arrival(input, split);
  for (int quiet_rounds = 0; quiet_rounds < 3;) {
    const auto piece = running.done() ? std::string_view() : arrival.next();
    if (!piece.empty()) send(peer.get(), piece.begin(), piece.size(), MSG_NOSIGNAL);
    co_await round_trip();
    std::array<char, 1024> block;
    const ssize_t count = recv(peer.get(), block.data(), block.size(), 0);
    if (count > 0) output.append(block.data(), count);
    quiet_rounds = count > 0 || !piece.empty() ? 0 : quiet_rounds + 1;
    // A body may last until the connection ends. Nothing waits for that in the other cases.
    if (quiet_rounds == 1 && input.starts_with("HTTP/")) shutdown(peer.get(), SHUT_WR);
  }
  running.rethrow();
}

// What the codec wrote.
std::string converse(const Codec& codec, std::string_view input, Split split) {
  static Loop loop;
  std::string output;
  loop.run(play(codec, input, split, output));
  return output;
}

// Nothing if it is cut.
template <class Head>
Task<std::optional<Whole<Head>>> take_whole(Channel& channel, Head head) {
  Whole<Head> whole{std::move(head)};
  while (true) {
    const auto piece = channel.take();
    if (!piece) co_return std::nullopt;
    if (piece->is_end()) break;
    whole.body += piece->bytes;
    require(whole.body.size() <= (whole.head.has_body ? whole.head.content_length.value_or(-1) : 0),
            "no byte is passed on that the head did not announce");
    if (!piece->has_bytes()) co_await channel.arrival();
  }
  whole.trailers = channel.trailers();
  co_return whole;
}

template <class Side, class Head>
void send_whole(Side& side, const Whole<Head>& whole) {
  side.send_head(whole.head);
  if (!whole.body.empty()) side.write(whole.body);
  side.finish(whole.trailers);
}

struct Server {
  Version version;
  const Limits& limits;
  const Whole<Response>& response;
  std::vector<Whole<Request>>& requests;

  Task<> operator()(std::unique_ptr<Stream> stream) const {
    Drain drain;
    const RequestHandler handler = std::bind_front(&Server::answer, this);
    if (version == Version::http2) {
      co_await serve_http2(*stream, limits, drain, handler);
    } else {
      co_await serve_http1(*stream, limits, drain, handler);
    }
    co_await stream->flush(limits.linger_timeout);
  }

  Task<> answer(Downstream& client, Request& request, std::optional<Refusal> refusal) const {
    if (!refusal) {
      if (auto whole = co_await take_whole(client, request)) requests.push_back(std::move(*whole));
    }
    send_whole(client, response);
  }
};

struct Client {
  Version version;
  const Limits& limits;
  const Whole<Request>& request;
  std::optional<Whole<Response>>& response;

  Task<> operator()(std::unique_ptr<Stream> stream) const {
    if (version == Version::http1) {
      co_return co_await ask(make_http1_upstream(std::move(stream), false, nullptr, limits,
                                                 [](std::unique_ptr<Stream> /*kept*/) {}));
    }
    const auto connection = std::make_shared<Http2Client>(std::move(stream), limits);
    Signal finished;
    Task<> asking = ask(connection->open());
    asking.start(finished);
    Task<> running = connection->run();
    running.start(finished);
    while (!asking.done()) co_await finished;
    asking.result();
  }

  Task<> ask(std::unique_ptr<Upstream> origin) const {
    send_whole(*origin, request);
    for (auto head = origin->take_head(); head; head = origin->take_head()) {
      if (!*head) {
        co_await origin->arrival();
      } else if (!(*head)->is_interim()) {
        response = co_await take_whole(*origin, **head);
        break;
      }
    }
  }
};

}  // namespace

std::vector<Whole<Request>> read_requests(Version version, std::string_view bytes, Split split,
                                          Author author) {
  const Reply reply = Reply::of(200, "text/plain", "ok");
  const Whole<Response> response{reply.head, reply.body};
  std::vector<Whole<Request>> requests;
  converse(Server{version, limits_for(author), response, requests}, bytes, split);
  return requests;
}

std::optional<Whole<Response>> read_response(Version version, std::string_view bytes, Split split,
                                             Author author) {
  std::optional<Whole<Response>> response;
  converse(Client{version, limits_for(author), plain_get, response}, bytes, split);
  return response;
}

std::string write_request(Version version, const Whole<Request>& request) {
  std::optional<Whole<Response>> unused;
  return converse(Client{version, usual_limits, request, unused}, "", Split::whole);
}

std::string write_response(Version version, const Whole<Response>& response) {
  static const std::array gets{write_request(Version::http1, plain_get),
                               write_request(Version::http2, plain_get)};
  std::vector<Whole<Request>> unused;
  return converse(Server{version, usual_limits, response, unused},
                  gets[version == Version::http2 ? 1 : 0], Split::whole);
}

}  // namespace postern::fuzz
