#include "proxy/state/response_files.hpp"

#include <condition_variable>

#include <fcntl.h>
#include <fmt/core.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "filters/credentials/sigv4.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days lifetime{30};  // As long as OpenAI keeps a response.
constexpr std::chrono::hours time_between_prunings{6};
// Each file has a second name under this, to show that the response is somebody's.
constexpr std::string_view any_account;

}  // namespace

fs::path ResponseFiles::file_of(std::string_view account, std::string_view id) const {
  return folder_ / sigv4::sha256_hex(fmt::format("{}\n{}", account, id));
}

void ResponseFiles::add(std::string_view account, std::string_view id, std::string_view route) {
  std::error_code shown_below;
  fs::create_directories(folder_, shown_below);
  const fs::path file = file_of(account, id);
  const Descriptor out(open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!out || !write_all(out.get(), route) ||
      (link(file.c_str(), file_of(any_account, id).c_str()) != 0 && errno != EEXIST)) {
    std::call_once(has_warned_, log_error,
                   fmt::format("cannot write in {}, so new responses cannot be fetched: {}",
                               folder_.string(), error_text()));
  }
  std::call_once(has_started_, [this] {
    pruner_ = std::jthread([this](const std::stop_token& stop) { keep_pruning(stop); });
  });
}

std::optional<std::string> ResponseFiles::route_of(std::string_view account, std::string_view id) {
  return read_whole(file_of(account, id));
}

bool ResponseFiles::has_owner(std::string_view id) {
  return access(file_of(any_account, id).c_str(), F_OK) == 0;
}

void ResponseFiles::keep_pruning(const std::stop_token& stop) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    const auto oldest = fs::file_time_type::clock::now() - lifetime;
    std::error_code error;
    for (fs::directory_iterator entry(folder_, error), end; entry != end && !stop.stop_requested();
         entry.increment(error)) {
      if (entry->last_write_time(error) < oldest && !error) fs::remove(*entry, error);
    }
    std::condition_variable_any().wait_for(lock, stop, time_between_prunings, [] { return false; });
  }
}

}  // namespace postern
