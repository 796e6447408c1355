#include "proxy/http1/client.hpp"

#include "proxy/http1/wire.hpp"

namespace postern {
namespace {

// RFC 9112, sections 3.2.2 and 3.2.4.
Request addressed_to(const UpstreamProxy& proxy, Request request) {
  request.target = "http://" + request.authority + (request.target == "*" ? "" : request.target);
  if (!proxy.authorization.empty()) request.headers.add("Proxy-Authorization", proxy.authorization);
  return request;
}

class Http1Upstream final : public Upstream {
 public:
  Http1Upstream(std::unique_ptr<Stream> stream, bool is_reused, const UpstreamProxy* proxy,
                const Limits& limits, KeepConnection keep)
      : stream_(std::move(stream)),
        proxy_(proxy),
        limits_(limits),
        keep_(std::move(keep)),
        wire_(*stream_, Peer::origin),
        is_reused_(is_reused) {}

  ~Http1Upstream() override {
    const bool has_response = has_head_ && parser_ && parser_->is_done() && parser_->keeps_alive();
    if (!wire_.is_finished()) {
      stream_->abort();
    } else if (has_response && !is_last_ && !wire_.is_upgraded() && stream_->input().empty() &&
               stream_->unsent() == 0) {
      keep_(std::move(stream_));
    }
  }

  void send_head(const Request& request) override {
    is_head_request_ = request.method == "HEAD";
    offered_upgrade_ = request.is_upgrade;
    is_last_ = must_be_last(request);
    const Framing framing = framing_of(request);
    stream_->write(proxy_ == nullptr ? write_request_head(request, framing)
                                     : write_request_head(addressed_to(*proxy_, request), framing));
    wire_.begin_body(request, framing);
  }

  Result<std::optional<Response>> take_head() override {
    if (!parser_) parser_.emplace(response_, trailers(), limits_, is_head_request_);
    const auto complete = wire_.read_head(*parser_);
    has_response_bytes_ |= !stream_->input().empty() || (complete && *complete);
    if (!complete) return complete.error();
    if (!*complete) return std::optional<Response>();
    if (response_.is_upgrade && !offered_upgrade_)
      return Refusal{Reason::upstream_protocol, "the origin upgraded unasked"};
    if (proxy_ != nullptr && response_.status == 407)
      return Refusal{Reason::upstream_proxy, "the upstream proxy answered 407"};
    if (response_.is_upgrade) wire_.upgrade();
    has_head_ = !response_.is_interim();
    if (!has_head_) parser_.reset();
    return std::optional(std::exchange(response_, {}));
  }

  RetryHint retry_hint() const override {
    return is_reused_ && !has_response_bytes_ ? RetryHint::stale : RetryHint::unknown;
  }
  Result<Piece> take() override { return parser_ ? wire_.read_body(*parser_) : Piece::none_yet(); }
  Signal& arrival() override { return stream_->readable(); }
  Room room() override { return room_in(*stream_); }
  Signal& drained() override { return stream_->drained(); }
  void write(std::string_view bytes) override { wire_.write(bytes); }
  void finish(const Headers& trailers) override { wire_.finish(trailers); }
  bool lacks_close_notify() const override { return wire_.lacks_close_notify(); }
  void omit_close_notify() override { wire_.omit_close_notify(); }
  bool holds_unsent() const override { return wire_.is_upgraded() && !stream_->is_flushed(); }

 private:
  std::unique_ptr<Stream> stream_;
  const UpstreamProxy* proxy_;
  const Limits& limits_;
  KeepConnection keep_;
  Http1Wire wire_;
  Response response_;
  std::optional<Http1Parser> parser_;
  bool is_reused_;
  bool is_head_request_ = false;
  bool offered_upgrade_ = false;
  bool is_last_ = false;
  bool has_response_bytes_ = false;
  bool has_head_ = false;
};

}  // namespace

std::unique_ptr<Upstream> make_http1_upstream(std::unique_ptr<Stream> stream, bool is_reused,
                                              const UpstreamProxy* proxy, const Limits& limits,
                                              KeepConnection keep) {
  return std::make_unique<Http1Upstream>(std::move(stream), is_reused, proxy, limits,
                                         std::move(keep));
}

}  // namespace postern
