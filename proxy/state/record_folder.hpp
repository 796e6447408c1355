// Small records that last: a file for each, in a folder that processes can share. Nothing is locked
// or synced, so a record must only ever allow more than its absence does.
#pragma once

#include <chrono>
#include <filesystem>
#include <initializer_list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace postern {

// Any thread may use it.
class RecordFolder {
 public:
  // Only its last part may hold a line feed.
  using Key = std::initializer_list<std::string_view>;

  // `loss` is for the log, if a record cannot be written: "new responses cannot be fetched".
  RecordFolder(const std::filesystem::path& folder, std::string_view loss,
               std::optional<std::chrono::days> lifetime = std::nullopt)
      : folder_(folder / "v1"), loss_(loss), lifetime_(lifetime) {}

  std::optional<std::string> get(Key key) const;
  // A reader sees the old value or the new one, whole.
  void put(Key key, std::string_view value);
  void erase(Key key);

 private:
  std::filesystem::path file_of(Key key) const;
  void keep_pruning(const std::stop_token& stop, std::chrono::days lifetime) const;

  std::filesystem::path folder_;
  std::string loss_;
  std::optional<std::chrono::days> lifetime_;
  std::once_flag has_started_;
  std::once_flag has_warned_;
  std::jthread pruner_;
};

}  // namespace postern
