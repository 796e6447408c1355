#include "proxy/server/request_body.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::size_t slice_bytes = std::size_t{64} << 10;
constexpr std::chrono::milliseconds peek_timeout{100};

Refusal no_room() {
  return {Reason::overloaded,
          "the body is larger than the memory for inspection (limits.max_buffered_bytes and "
          "max_buffered_bytes_per_source)"};
}

Refusal waited_too_long() {
  return {Reason::overloaded,
          "too many bodies are being inspected at once (limits.max_buffered_bytes), and this one "
          "has waited for too long (limits.buffer_wait_timeout)"};
}

}  // namespace

void RequestBody::keep(const Piece& piece) {
  body_.bytes += piece.bytes;
  if (piece.is_end()) body_.is_whole = true;
}

Result<Piece> RequestBody::keep_one() {
  auto piece = client_.take();
  if (piece) keep(*piece);
  return piece;
}

// RFC 9110, section 10.1.1. The origin cannot be asked, since the body decides whether to dial it.
void RequestBody::send_continue() {
  if (!iequals(request_.headers.get("expect").value_or(""), "100-continue")) return;
  request_.headers.remove("expect");
  client_.send_head({{}, 100});
}

// A body waits for all that it may need, and holds nothing meanwhile, so that half-read ones cannot
// deadlock. Large ones leave a part of the share to small ones, and to their own replies' decoders.
Task<std::optional<Refusal>> RequestBody::reserve(std::size_t bytes, std::size_t at_least) {
  const std::size_t share = budget_.share();
  if (at_least > share) co_return no_room();
  bytes = std::min(std::max(bytes, at_least), share);
  if (bytes <= budget_.amount()) co_return std::nullopt;
  if (budget_.amount() <= max_cheap_bytes) budget_.shrink(budget_.amount());
  const std::size_t spare = bytes > max_cheap_bytes ? share / 6 : 0;
  const Deadline deadline = Clock::now() + limits_.buffer_wait_timeout;
  while (budget_.request(bytes - budget_.amount(), spare, exchange_.waker()) !=
         ResourceLimit::Room::granted) {
    if (co_await wait_until(deadline, &woken_)) continue;
    budget_.withdraw();
    co_return waited_too_long();
  }
  co_return std::nullopt;
}

// A compressed body counts for what it inflates to. Unless that is little, it is known only once a
// filter has read it, off the worker.
Task<std::optional<Refusal>> RequestBody::weigh(Coding coding, std::size_t limit) {
  std::optional<std::size_t> size;
  if (body_.is_whole && body_.bytes.size() <= max_cheap_bytes) {
    while (!exchange_.has_turn()) co_await woken_;
    size = inflated_size(coding, body_.bytes, max_cheap_bytes);
    exchange_.spend_turn(body_.bytes.size() + size.value_or(max_cheap_bytes));
  }
  guessed_bytes_ = size ? 0 : std::max(limit, max_cheap_bytes) + 1;
  body_.inflated_bytes = size.value_or(guessed_bytes_);
  co_return co_await reserve(size.value_or(limit), body_.bytes.size());
}

Task<std::optional<Refusal>> RequestBody::settle_charge() {
  // No filter has inflated it, and yet one may after a reload.
  if (guessed_bytes_ != 0 && body_.inflated_bytes == guessed_bytes_)
    body_.inflated_bytes = max_cheap_bytes + 1;
  budget_.shrink(budget_.amount() - std::min(budget_.amount(), body_.weight()));
  co_return co_await reserve(body_.weight(), 0);
}

Task<std::optional<Refusal>> RequestBody::read(NeedBody need) {
  const std::size_t before = body_.bytes.size();
  if (need.start_is_enough
          ? before >= need.limit
          : std::max<std::uint64_t>(before, request_.content_length.value_or(0)) > need.limit) {
    co_return too_large(need);
  }
  if (!is_all_kept_) co_return too_large(need);
  const Coding coding = coding_of(request_.headers).value_or(Coding::identity);
  const std::size_t most =
      std::min<std::uint64_t>(need.limit, request_.content_length.value_or(need.limit));
  const std::size_t claim = coding == Coding::identity ? most : need.limit;
  if (request_.content_length && !need.start_is_enough && most > max_cheap_bytes) {
    if (auto refusal = co_await reserve(claim, most)) co_return refusal;
  }
  send_continue();
  while (!body_.is_whole && !(need.start_is_enough && body_.bytes.size() > before)) {
    const auto piece = client_.take();
    if (!piece) co_return piece.error();
    const std::size_t size = body_.bytes.size() + piece->bytes.size();
    if (!need.start_is_enough && size > need.limit) co_return too_large(need);
    // Doubling all the way could take twice the limit, and leave as much again behind.
    if (size > max_cheap_bytes && size >= most / 8) body_.bytes.reserve(most);
    keep(*piece);
    if (size > budget_.amount() &&
        (size > max_cheap_bytes || !budget_.grow(size - budget_.amount()))) {
      if (auto refusal = co_await reserve(claim, size)) co_return refusal;
      continue;
    }
    if (piece->kind == Piece::Kind::none_yet &&
        !co_await wait_until(Clock::now() + limits_.stream_idle_timeout, &client_.arrival())) {
      co_return Refusal{Reason::client_timeout,
                        "the client was silent for too long (limits.stream_idle_timeout)"};
    }
  }
  if (coding != Coding::identity) co_return co_await weigh(coding, need.limit);
  if (body_.is_whole) budget_.shrink(budget_.amount() - std::min(budget_.amount(), body_.weight()));
  co_return std::nullopt;
}

std::optional<Refusal> RequestBody::read_arrived() {
  while (!body_.is_whole && body_.bytes.size() < limits_.max_replay_bytes) {
    const auto piece = keep_one();
    if (!piece) return piece.error();
    if (!piece->has_bytes()) break;
  }
  return std::nullopt;
}

Task<> RequestBody::peek() {
  const Deadline deadline = Clock::now() + peek_timeout;
  while (!read_arrived() && body_.bytes.empty() && !body_.is_whole &&
         !request_.headers.has("expect")) {
    if (!co_await wait_until(deadline, &client_.arrival())) break;
  }
}

Result<Piece> RequestBody::take() {
  if (is_paused_) return Piece::none_yet();
  if (offset_ < body_.bytes.size()) {
    const auto slice = std::string_view(body_.bytes).substr(offset_, slice_bytes);
    offset_ += slice.size();
    return Piece::of(slice);
  }
  if (body_.is_whole) return is_open_again_ ? client_.take() : Piece::end();
  if (is_all_kept_ && body_.bytes.size() < limits_.max_replay_bytes) {
    auto piece = keep_one();
    offset_ = body_.bytes.size();
    return piece;
  }
  auto piece = client_.take();
  is_all_kept_ &= piece && !piece->has_bytes();
  return piece;
}

bool RequestBody::rewind() {
  offset_ = 0;
  return is_all_kept_;
}

}  // namespace postern
