// The configuration's `authorizers`, validated. docs/reference/authorizers.md describes each key.
#pragma once

#include <optional>
#include <string>

#include "config/host_scope.hpp"
#include "config/limits.hpp"
#include "policy/authority.hpp"

namespace postern {

struct Settings;

struct Authorizer {
  Source source;
  std::string name;  // What workloads, records and metrics call it.
  Authority server;
  bool secure = false;
  std::string target;
  HostScope hosts;
  Duration timeout = std::chrono::seconds(1);
  std::size_t body_bytes = 0;
  // Whether it is asked about a WebSocket's messages. None: on `protocol: websocket` endpoints.
  std::optional<bool> messages;

  // Without its query, which may hold a token.
  std::string url() const;
};

void read_authorizers(const Field& field, Settings& settings);

}  // namespace postern
