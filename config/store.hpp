// The configuration's `store`, validated. docs/reference/store.md describes each key.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/credential.hpp"
#include "config/field.hpp"

namespace postern {

struct Settings;

struct StoreSettings {
  Authority server;
  bool secure = false;
  std::uint64_t database = 0;
  std::string user;  // Empty for the default one.
  std::optional<PlainSource> password;
  std::vector<std::filesystem::path> ca;
  std::string prefix = "postern";
  Duration timeout = std::chrono::seconds(2);
};

void read_store(const Field& field, Settings& settings);

}  // namespace postern
