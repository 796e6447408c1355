#include "filters/authorizers/body_start.hpp"

#include <array>

#include "filters/http/decoder.hpp"

namespace postern::authorizers {

BodyStart BodyStart::of(const Call& call, std::size_t limit) {
  std::string_view input = call.body.bytes;
  if (input.empty()) return {.is_whole = call.body.is_whole};
  const auto coding = coding_of(call.request.headers);
  if (!coding) return {};
  if (*coding == Coding::identity)
    return {std::string(input.substr(0, limit)), call.body.is_whole && input.size() <= limit};

  const auto decoder = Decoder::of(*coding);
  BodyStart start;
  std::array<char, 16384> slice{};
  for (bool is_full = true; is_full && start.text.size() <= limit;) {
    const auto written = decoder->decode(input, slice);
    if (!written) return {};
    start.text.append(slice.data(), *written);
    is_full = *written == slice.size();
  }
  start.is_whole = call.body.is_whole && decoder->is_complete() && start.text.size() <= limit;
  if (start.text.size() > limit) start.text.resize(limit);
  return start;
}

}  // namespace postern::authorizers
