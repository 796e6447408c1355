#include "proxy/takeover/protocol.hpp"

#include <filesystem>

namespace postern::takeover {

std::string network_namespace() {
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/thread-self/ns/net", unknown);
}

std::optional<std::string> LineReader::take() {
  while (true) {
    const std::string_view input = stream_.input();
    if (const std::size_t end = input.find('\n', searched_); end != std::string_view::npos) {
      std::string line(input.substr(0, end));
      stream_.consume(end + 1);
      searched_ = 0;
      return line;
    }
    searched_ = input.size();
    const auto read = stream_.fill();
    if (read == Stream::Read::more) continue;
    has_ended_ = read != Stream::Read::none_yet;
    return std::nullopt;
  }
}

Task<std::optional<std::string>> LineReader::take_by(Deadline deadline) {
  while (true) {
    auto line = take();
    if (line || has_ended_ || !co_await wait_until(deadline, &stream_.readable())) co_return line;
  }
}

}  // namespace postern::takeover
