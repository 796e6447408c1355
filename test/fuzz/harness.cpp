#include "test/fuzz/harness.hpp"

#include <cstdlib>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern::fuzz {
namespace {

using Run = void (*)(std::string_view);

std::map<std::string_view, Run>& targets() {
  static std::map<std::string_view, Run> all;
  return all;
}

// One program holds every target, since linking is most of what CI pays for them.
Run chosen_target() {
  const char* name = std::getenv("POSTERN_FUZZ");
  if (name != nullptr && targets().contains(name)) return targets().at(name);
  fmt::print(stderr, "Set POSTERN_FUZZ to one of these:\n");
  for (const auto& target : targets()) fmt::print("{}\n", target.first);
  std::fflush(stdout);
  std::_Exit(2);
}

Run chosen = nullptr;

}  // namespace

FuzzTarget::FuzzTarget(std::string_view name, Run run) { targets().emplace(name, run); }

void require(bool holds, std::string_view property, std::source_location where) {
  if (holds) return;
  fmt::print(stderr, "{}:{}: it is not true that {}\n", where.file_name(), where.line(), property);
  std::abort();
}

void require_equal(std::string_view one, std::string_view other, std::string_view property,
                   std::source_location where) {
  if (one != other) fmt::print(stderr, "one:   {}\nother: {}\n", printable(one), printable(other));
  require(one == other, property, where);
}

std::pair<std::string_view, std::string_view> cut_at(std::string_view text,
                                                     std::string_view separator) {
  const auto at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + separator.size())};
}

std::string replaced(std::string_view text, std::string_view part, std::string_view by) {
  std::string result;
  for (; contains(text, part); text = cut_at(text, part).second)
    result.append(cut_at(text, part).first).append(by);
  return result.append(text);
}

std::uint64_t take_number(std::string_view& bytes, std::size_t width) {
  std::uint64_t number = 0;
  for (const char c : bytes.substr(0, width)) number = number << 8 | static_cast<unsigned char>(c);
  bytes.remove_prefix(std::min(width, bytes.size()));
  return number;
}

std::string big_endian(std::uint64_t number, std::size_t width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
  return bytes;
}

Arrival::Arrival(std::string_view bytes, Split split)
    : rest_(bytes), split_(split), random_(std::hash<std::string_view>()(bytes)) {}

std::string_view Arrival::next() {
  const std::size_t most = random_() % 2 == 0 ? 3 : 64;
  const auto piece = split_ == Split::whole ? rest_ : rest_.substr(0, 1 + random_() % most);
  rest_.remove_prefix(piece.size());
  piece_ = std::vector<char>(piece.begin(), piece.end());
  return {piece_.data(), piece_.size()};
}

Result<Piece> Arrival::take() {
  if (split_ == Split::anywhere && random_() % 4 == 0) return Piece::none_yet();
  const auto piece = next();
  return piece.empty() ? Piece::end() : Piece::of(piece);
}

std::string drain(Body& body) {
  std::string bytes;
  for (auto piece = body.take(); piece && !piece->is_end(); piece = body.take())
    bytes += piece->bytes;
  return bytes;
}

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  chosen = chosen_target();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  chosen({data, size});
  return 0;
}

}  // namespace postern::fuzz
