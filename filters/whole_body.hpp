// A request's body in one piece: read as its origin will read it, or replaced.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "filters/filter.hpp"
#include "filters/http/decoder.hpp"

namespace postern {

// Refuses input that is damaged, or decodes to more than the limit.
Result<std::string> decode_whole(Coding coding, std::string_view input, const NeedBody& need);

//   WholeBody body;
//   if (Step step = body.read(call, {limit, "max_body_bytes"}); !continues(step)) return step;
//   judge(body.text());
//
// Call::body stays byte for byte. The limit holds both before and after decoding. A body that
// `is_costly` may be read only in `authorize`.
class WholeBody {
 public:
  // NeedBody until the body is here, then Continue or a refusal.
  Step read(const Call& call, NeedBody need);
  std::string_view text() const { return decoded_ ? *decoded_ : as_sent_; }

 private:
  std::string_view as_sent_;
  std::optional<std::string> decoded_;
};

// Sends `bytes` instead of the body, which must have been read whole. Only the length is mended.
void replace_bytes(Attempt& attempt, std::shared_ptr<const std::string> bytes);
// The same for other content, which has no coding.
void replace_body(Attempt& attempt, std::string text);

}  // namespace postern
