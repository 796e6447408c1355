// RESP, the store's wire format, by hiredis.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/store/reply.hpp"

struct redisReader;

namespace postern {

std::string format_store_command(const std::vector<std::string>& words);

class StoreReplyReader {
 public:
  static constexpr std::size_t max_reply_bytes = std::size_t{4} << 20;

  StoreReplyReader();

  void feed(std::string_view bytes);
  // Nothing until a whole reply has arrived. An error is final, and never quotes the bytes.
  Result<std::optional<StoreReply>, std::string> next();

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  std::unique_ptr<StoreReply> reply_;  // The one that is being read. hiredis points into it.
  std::size_t unanswered_bytes_ = 0;
};

}  // namespace postern
