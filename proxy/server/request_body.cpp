#include "proxy/server/request_body.hpp"

#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::size_t slice_bytes = std::size_t{64} << 10;
constexpr std::chrono::milliseconds peek_timeout{100};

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

Task<std::optional<Refusal>> RequestBody::read(NeedBody need) {
  const std::size_t before = body_.bytes.size();
  if (need.start_is_enough
          ? before >= need.limit
          : std::max<std::uint64_t>(before, request_.content_length.value_or(0)) > need.limit) {
    co_return too_large(need);
  }
  if (!is_all_kept_) co_return too_large(need);
  send_continue();
  const std::size_t most =
      std::min<std::uint64_t>(need.limit, request_.content_length.value_or(need.limit));
  while (!body_.is_whole && !(need.start_is_enough && body_.bytes.size() > before)) {
    const auto piece = client_.take();
    if (!piece) co_return piece.error();
    const std::size_t size = body_.bytes.size() + piece->bytes.size();
    if (!need.start_is_enough && size > need.limit) co_return too_large(need);
    if (!budget_.grow(piece->bytes.size())) {
      co_return Refusal{Reason::overloaded,
                        "too many bodies are being inspected at once (limits.max_buffered_bytes)"};
    }
    // Doubling all the way could take twice the limit, and leave as much again behind.
    if (size >= most / 4) body_.bytes.reserve(most);
    keep(*piece);
    if (piece->kind == Piece::Kind::none_yet &&
        !co_await wait_until(Clock::now() + limits_.stream_idle_timeout, &client_.arrival())) {
      co_return Refusal{Reason::client_timeout,
                        "the client was silent for too long (limits.stream_idle_timeout)"};
    }
  }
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
