// What two servers say to each other on the control socket. They may be of different releases, so
// each passes over names and lines that it does not know.
//
//   new: rules, on a connection of its own, if a workload's files are refused
//   old: ok, and the JSON of its rules
//
//   new: take-over 1 NETWORK_NAMESPACE always|if-stopping
//   old: a `+` for each batch of descriptors, then `ok`, their names one a line, and an empty line
//   new: ready
//   old: done NUMBER_OF_SERVERS_THAT_STILL_HAVE_CONNECTIONS
//
// Until `ready`, the old server goes on as if nothing had happened. After `done` it accepts
// nothing, and connects to whichever server has the control socket:
//
//   old: follow-rules
//   new: ok, then `rules SERIAL JSON`, `narrowed` or `reopen` as often as need be
//   old: `applied SERIAL`, `record JSON` for each of its audit records, and
//        `count GROWTH\tHELP\tSERIES` for each counter that has grown, in Prometheus's text format
#pragma once

#include <optional>
#include <string>

#include "proxy/net/stream.hpp"

namespace postern::takeover {

constexpr std::string_view protocol_version = "1";
constexpr std::size_t descriptors_per_batch = 200;  // The kernel takes 253.

// A socket stays in the namespace in which it was made, so it is of no use in another.
std::string network_namespace();

// Takes the lines of a stream, of which some are long.
class LineReader {
 public:
  explicit LineReader(Stream& stream) : stream_(stream) {}

  // Without its end. Nothing while none is whole.
  std::optional<std::string> take();
  Task<std::optional<std::string>> take_by(Deadline deadline);
  // After take() has given nothing.
  bool has_ended() const { return has_ended_; }

 private:
  Stream& stream_;
  std::size_t searched_ = 0;
  bool has_ended_ = false;
};

}  // namespace postern::takeover
