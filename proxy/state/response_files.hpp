// Who created each stored response.
#pragma once

#include "filters/inference/state.hpp"
#include "proxy/state/record_folder.hpp"

namespace postern {

class ResponseFiles final : public ResponseOwners {
 public:
  explicit ResponseFiles(const std::filesystem::path& folder)
      : records_(folder, "new responses cannot be fetched", lifetime) {}

  void add(std::string_view account, std::string_view id, std::string_view route) override {
    records_.put({any_account, id}, "");
    records_.put({account, id}, route);
  }
  std::optional<std::string> route_of(std::string_view account, std::string_view id) override {
    return records_.get({account, id});
  }
  bool has_owner(std::string_view id) override {
    return records_.get({any_account, id}).has_value();
  }

 private:
  static constexpr std::chrono::days lifetime{30};  // As long as OpenAI keeps a response.
  // Each response has a second record under this, to show that it is somebody's.
  static constexpr std::string_view any_account{};

  RecordFolder records_;
};

}  // namespace postern
