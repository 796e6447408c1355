#include "proxy/upstream/fetch.hpp"

namespace postern {

Task<Result<Reply>> fetch(Pool& pool, const HttpCall& call, ConnectionOptions options) {
  options.only_one_try = true;
  auto server = pool.reuse(call.destination, options);
  if (!server) {
    const PoolKey key(call.destination);
    auto connected = co_await pool.connect(key, options);
    if (!connected) co_return connected.error();
    server = std::move(*connected);
  }
  server->send_head(call.head);
  server->write(call.body);
  server->finish({});
  std::optional<Response> head;
  while (!head || head->is_interim()) {
    auto taken = server->take_head();
    if (!taken) co_return taken.error();
    head = std::move(*taken);
    if (!head) co_await server->arrival();
  }
  Reply reply{std::move(*head)};
  while (reply.body.size() <= call.max_reply_bytes) {
    const auto piece = server->take();
    if (!piece) co_return piece.error();
    if (piece->is_end()) co_return reply;
    reply.body += piece->bytes;
    if (!piece->has_bytes()) co_await server->arrival();
  }
  if (call.start_is_enough) co_return reply;
  co_return Refusal{Reason::upstream_protocol, "its answer is too long"};
}

}  // namespace postern
