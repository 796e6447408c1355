#include "proxy/state/record_folder.hpp"

#include <condition_variable>
#include <cstdlib>

#include <fcntl.h>
#include <fmt/core.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "filters/credentials/sigv4.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::hours time_between_prunings{6};

}  // namespace

fs::path RecordFolder::file_of(Key key) const {
  return folder_ / sigv4::sha256_hex(join(std::vector<std::string>(key.begin(), key.end()), "\n"));
}

std::optional<std::string> RecordFolder::get(Key key) const { return read_whole(file_of(key)); }

void RecordFolder::put(Key key, std::string_view value) {
  std::error_code shown_below;
  fs::create_directories(folder_, shown_below);
  std::string draft = folder_ / "draft-XXXXXX";
  const Descriptor out(mkostemp(draft.data(), O_CLOEXEC));
  if (!out || !write_all(out.get(), value) || rename(draft.c_str(), file_of(key).c_str()) != 0) {
    std::call_once(
        has_warned_, log_error,
        fmt::format("cannot write in {}, so {}: {}", folder_.string(), loss_, error_text()));
    if (out) unlink(draft.c_str());
  }
  if (!lifetime_) return;
  std::call_once(has_started_, [this, lifetime = *lifetime_] {
    pruner_ = std::jthread(
        [this, lifetime](const std::stop_token& stop) { keep_pruning(stop, lifetime); });
  });
}

void RecordFolder::erase(Key key) { unlink(file_of(key).c_str()); }

void RecordFolder::keep_pruning(const std::stop_token& stop, std::chrono::days lifetime) const {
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
