// One request's way through the filters, as the server drives it, but with no socket. And the ways
// in which origins differ when they read what was forwarded.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "advisor/offline.hpp"
#include "base/json/json.hpp"
#include "test/fuzz/harness.hpp"

namespace postern::fuzz {

// For a policy whose endpoints are all on example.test:443.
std::shared_ptr<const Snapshot> snapshot_of(std::string_view endpoints, Grants credentials = {});

struct Sent {
  Request head;
  std::string body;

  // "METHOD TARGET", a "name: value" on each further line, an empty line, and the body. Lines that
  // no codec would pass on are left out.
  static Sent parse(std::string_view text);
};

class Passage {
 public:
  Passage(std::shared_ptr<const Snapshot> snapshot, Sent sent, Split split = Split::whole);

  bool is_allowed() const { return attempt_ && !info_.refusal(); }
  const StreamInfo& info() const { return info_; }
  // The decision, its reason and what it was about.
  std::string outcome() const;
  Reply refusal_reply() { return driver_.format_error(info_.refusal().value()); }

  // The rest is for a request that is allowed.
  const Request& forwarded_head() const { return attempt_->head(); }
  Body& forwarded_body() { return attempt_->body().output(); }
  // The body that the client gets. Null if the response is refused.
  Body* respond(Response& response, Body& body);

 private:
  Outcome commit(Split split);

  Sent sent_;
  BufferedBody buffered_;
  StreamInfo info_;
  NoExchange exchange_;
  Driver driver_;
  Arrival body_;
  std::optional<Attempt> attempt_;
  std::optional<BodyPipe> response_body_;
};

// The opening of a WebSocket, after which the client sends `frames`.
Sent upgrade_to(std::string_view target, std::string frames);
// The origin's consent to it.
Response switching_protocols();

// Each path that some origin would take this target for: decoded, and with its dots resolved.
std::vector<std::string> paths_read_in(std::string_view target);

// How an origin looks up a key of a JSON object.
struct Dialect {
  bool takes_last;
  bool is_loose;  // It folds case as Go does, and ends strings at a NUL as C does.

  json::Value find(json::Value object, std::string_view key) const;
  std::string_view text(json::Value value) const;
};
constexpr Dialect dialects[] = {{false, false}, {false, true}, {true, false}, {true, true}};
constexpr Dialect javascript{true, false};

// The items of an array, or else the value itself.
std::vector<json::Value> each_of(json::Value value);

}  // namespace postern::fuzz
