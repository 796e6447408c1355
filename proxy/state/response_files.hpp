// Who created each stored response: a small file for each, in a folder that processes can share.
// Nothing is locked or synced. A file that a power cut loses only closes its response to its owner.
#pragma once

#include <filesystem>
#include <mutex>
#include <thread>

#include "filters/inference/state.hpp"

namespace postern {

class ResponseFiles final : public ResponseOwners {
 public:
  explicit ResponseFiles(const std::filesystem::path& folder) : folder_(folder / "v1") {}

  void add(std::string_view account, std::string_view id, std::string_view route) override;
  std::optional<std::string> route_of(std::string_view account, std::string_view id) override;
  bool has_owner(std::string_view id) override;

 private:
  std::filesystem::path file_of(std::string_view account, std::string_view id) const;
  void keep_pruning(const std::stop_token& stop) const;

  std::filesystem::path folder_;
  std::once_flag has_started_;
  std::once_flag has_warned_;
  std::jthread pruner_;
};

}  // namespace postern
