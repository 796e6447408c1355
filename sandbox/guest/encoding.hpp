// Values as bytes, between postern and its guest program. Both are of one build, so numbers keep
// the machine's form. A struct with text in it names its members in a function `fields_of`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>

namespace postern::confine {

template <class T>
concept HasFields = requires(T& value) { fields_of(value); };
template <class T>
concept IsTuple = requires { std::tuple_size<T>::value; };

class Encoder {
 public:
  void put(const std::string& text) {
    put(static_cast<std::uint32_t>(text.size()));
    bytes += text;
  }
  void put(const std::filesystem::path& path) { put(path.native()); }
  template <class T>
  void put(const std::optional<T>& value) {
    put(static_cast<std::uint8_t>(value.has_value()));
    if (value) put(*value);
  }
  template <class T>
  void put(const T& value) {
    if constexpr (HasFields<T>) {
      put(fields_of(const_cast<T&>(value)));
    } else if constexpr (IsTuple<T>) {
      std::apply([&](const auto&... member) { (put(member), ...); }, value);
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      put(static_cast<std::uint32_t>(value.size()));
      for (const auto& item : value) put(item);
    }
  }

  std::string bytes;
};

// Each item takes at least a byte, so no count makes it hold much more than it was given.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T take() {
    T value{};
    fill(value);
    return value;
  }
  bool is_at_end() const { return rest_.empty(); }

 private:
  std::string_view next(std::size_t size) {
    if (size > rest_.size()) throw std::runtime_error("a message is cut short");
    const std::string_view part = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return part;
  }

  void fill(std::string& text) { text = next(take<std::uint32_t>()); }
  void fill(std::filesystem::path& path) { path = take<std::string>(); }
  template <class T>
  void fill(std::optional<T>& value) {
    if (take<std::uint8_t>() != 0) value = take<T>();
  }
  template <class Key, class Value>
  void fill(std::map<Key, Value>& map) {
    for (auto count = take<std::uint32_t>(); count > 0; --count)
      map.insert(take<std::pair<Key, Value>>());
  }
  template <class T>
  void fill(T& value) {
    if constexpr (HasFields<T>) {
      auto members = fields_of(value);
      fill(members);
    } else if constexpr (IsTuple<T>) {
      std::apply([&](auto&... member) { (fill(member), ...); }, value);
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      next(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    } else {
      for (auto count = take<std::uint32_t>(); count > 0; --count)
        value.insert(value.end(), take<typename T::value_type>());
    }
  }

  std::string_view rest_;
};

template <class T>
std::string encode(const T& value) {
  Encoder encoder;
  encoder.put(value);
  return std::move(encoder.bytes);
}

// Throws std::runtime_error.
template <class T>
T decode(std::string_view bytes) {
  Decoder decoder(bytes);
  T value = decoder.take<T>();
  if (!decoder.is_at_end()) throw std::runtime_error("a message is too long");
  return value;
}

}  // namespace postern::confine
