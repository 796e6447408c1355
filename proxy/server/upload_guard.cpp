#include "proxy/server/upload_guard.hpp"

#include <utility>

namespace postern {

UploadGuard::~UploadGuard() {
  if (synchronized_) synchronized_->abandon();
}

bool UploadGuard::is_authorized() const {
  return !driver_.refusal() && driver_.latest_admission().is_current(latest_);
}

Piece UploadGuard::pass(Piece piece) {
  if (piece.is_end() && is_sent_ != nullptr) *is_sent_ = true;
  return piece;
}

Result<Piece> UploadGuard::take() {
  if (!held_) {
    if (!held_bytes_.empty()) std::string().swap(held_bytes_);
    auto piece = source_.take();
    if (!piece || piece->kind == Piece::Kind::none_yet) return piece;
    SharedState* shared = driver_.latest_admission().state->parts.shared;
    synchronized_ = shared == nullptr ? nullptr : shared->synchronize();
    if (!synchronized_ && is_authorized()) return pass(*piece);
    if (synchronized_) synchronized_->subscribe(exchange_.waker());
    held_ = piece->kind;
    held_bytes_ = piece->bytes;
  }
  if (synchronized_ && !synchronized_->is_done()) return Piece::none_yet();
  if (synchronized_ && !synchronized_->value()) {
    return Refusal{Reason::store_unavailable,
                   "the store that has the workload's state does not answer"};
  }
  if (!is_authorized()) return Piece::none_yet();
  const Piece piece{*held_, held_bytes_};
  held_.reset();
  return pass(piece);
}

}  // namespace postern
