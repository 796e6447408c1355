// Bodies are pulled, piece by piece, so that nothing is read before there is room for it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <boost/container/small_vector.hpp>

#include "policy/refusal.hpp"

namespace postern {

struct Piece {
  enum class Kind : std::uint8_t { bytes, none_yet, end };
  Kind kind;
  std::string_view bytes;  // Valid until the next take().

  static Piece of(std::string_view bytes) { return {Kind::bytes, bytes}; }
  static Piece none_yet() { return {Kind::none_yet, {}}; }
  static Piece end() { return {Kind::end, {}}; }
  bool has_bytes() const { return kind == Kind::bytes; }
  bool is_end() const { return kind == Kind::end; }
};

class Body {
 public:
  Body() = default;
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  virtual ~Body() = default;

  // Never blocks. A refusal means that the body is cut: its receiver will not see a clean end.
  virtual Result<Piece> take() = 0;
};

// A body and the transforms on it. A transform is a Body that pulls from the one before. It answers
// `none_yet` only when that one has, and holds back no more than it must.
class BodyPipe {
 public:
  explicit BodyPipe(Body& source) : last_(&source) {}

  // Appends Transform(the body so far, arguments...).
  template <class Transform, class... Arguments>
  Transform& add(Arguments&&... arguments) {
    auto transform = std::make_unique<Transform>(*last_, std::forward<Arguments>(arguments)...);
    Transform& added = *transform;
    last_ = transforms_.emplace_back(std::move(transform)).get();
    return added;
  }
  Body& output() const { return *last_; }

 private:
  Body* last_;
  boost::container::small_vector<std::unique_ptr<Body>, 2> transforms_;
};

}  // namespace postern
