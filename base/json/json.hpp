// A read-only view of parsed JSON.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/json/kind.hpp"
#include "base/parse_error.hpp"

namespace postern::json {

class Tree;
struct Member;
template <class Item>
class Range;

struct Position {
  const Tree* tree = nullptr;
  std::uint32_t index = 0;
  bool operator==(const Position&) const = default;
};

// Cheap to copy, and valid while its Document lives. Asking a value for what its kind does not
// have gives an empty answer, so look-ups can be chained.
class Value {
 public:
  Value() = default;

  Kind kind() const { return kind_; }
  explicit operator bool() const { return kind_ != Kind::absent; }
  bool is_null() const { return kind_ == Kind::null; }
  bool is_number() const { return kind_ == Kind::number; }
  bool is_string() const { return kind_ == Kind::string; }
  bool is_array() const { return kind_ == Kind::array; }
  bool is_object() const { return kind_ == Kind::object; }
  bool is_integer() const;  // Written without a fraction or an exponent.
  bool is_true() const;
  // False for a scalar that servers read in different ways, and so no rule may: a number that does
  // not fit 64 bits, or a string with a lone surrogate.
  bool is_exact() const;

  std::string_view text() const;  // A string's, unescaped. A lone surrogate is U+FFFD.
  std::optional<std::int64_t> integer() const;
  // Without white space, and with numbers respelled: 1e2 is 100.0, and 1.50 is 1.5. If anything
  // in it is not exact, nothing is respelled.
  std::string json() const;
  // As it is written.
  std::string_view source() const;

  Range<Value> items() const;
  Range<Member> members() const;  // In order, repeats included.

  // The member `key`, which may be absent. Servers differ on which of two such keys they take, and
  // some ignore case, so a repeat or another spelling of `key` is refused as malformed.
  Parsed<Value> find(std::string_view key) const;
  // The same for several keys in one pass: `auto [id, name] = *object.find_all({"id", "name"})`.
  template <std::size_t Count>
  Parsed<std::array<Value, Count>> find_all(const std::string_view (&keys)[Count]) const {
    std::array<Value, Count> values;
    if (auto error = find_into(keys, values)) return std::move(*error);
    return values;
  }
  // The first member named exactly `key`. Not for anything that a decision rests on.
  Value operator[](std::string_view key) const;

 private:
  friend class Document;
  template <class Item>
  friend class Range;

  explicit Value(Position position);
  std::optional<ParseError> find_into(std::span<const std::string_view> keys,
                                      std::span<Value> values) const;

  Position position_{};
  Kind kind_ = Kind::absent;
};

struct Member {
  std::string_view key;
  Value value;
};

template <class Item>
class Range {
 public:
  struct Iterator {
    Position position{};
    Item operator*() const { return item_at(position); }
    Iterator& operator++() {
      position = after(position);
      return *this;
    }
    bool operator==(const Iterator&) const = default;
  };

  Range() = default;
  Range(Position first, Position last) : first_{first}, last_{last} {}
  Iterator begin() const { return first_; }
  Iterator end() const { return last_; }
  bool empty() const { return first_ == last_; }

 private:
  static Item item_at(Position position);
  static Position after(Position position);

  Iterator first_;
  Iterator last_;
};

extern template class Range<Value>;
extern template class Range<Member>;

// Owns all that its values refer to: they outlast the text, a move, a suspension and other parses.
class Document {
 public:
  // Refuses as malformed anything but one whole JSON value in UTF-8, nested up to 1,024 deep. The
  // message calls the text `what`, and never quotes it.
  static Parsed<Document> parse(std::string_view text, std::string_view what = "the body");
  Value root() const { return root_; }

 private:
  struct Recycle {
    void operator()(Tree* tree) const;
  };

  Document() = default;

  std::unique_ptr<Tree, Recycle> tree_;
  Value root_;
};

// Whether some server would take the key `written` to mean `key`.
bool could_mean(std::string_view written, std::string_view key);

}  // namespace postern::json
