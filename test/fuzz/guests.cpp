// What a virtual machine says to the host, and the manifests that describe a sandbox.
#include <csignal>

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/text.hpp"
#include "config/snapshot.hpp"
#include "sandbox/vm/link.hpp"
#include "test/fuzz/harness.hpp"

namespace postern::fuzz {
namespace {

using namespace confine;

// Its connections get sockets that cannot connect, so nothing leaves the process.
void play_guest(std::string_view input) {
  auto [hosts_end, guests_end] = make_stream_pair();
  Claims claims(0);
  GuestLink link(std::move(hosts_end), [] { return Descriptor(); }, claims);
  std::vector<Descriptor> streams;
  for (const auto kind : streams_of({})) streams.push_back(link.take_stream(kind));
  Arrival arrival(input, Split::anywhere);
  try {
    for (auto piece = arrival.next(); !piece.empty(); piece = arrival.next()) {
      require(write_all(guests_end.get(), piece), "the bytes are written");
      require(link.multiplexer().run_once(0), "the link stays open");
      for (pollfd note{link.notes().descriptor(), POLLIN, 0}; poll(&note, 1, 0) > 0;) {
        const Word word = link.notes().receive()->word;
        require(word == Word::ready || word == Word::status, "a guest says only its own words");
      }
    }
  } catch (const std::runtime_error&) {
    return;  // It has broken the protocol.
  }
}

void check_claim(std::string_view input) {
  Opening opening;
  try {
    opening = decode<Opening>(input);
  } catch (const std::runtime_error&) {
    return;
  }
  require_equal(encode(opening), input, "a header has one encoding");
  Claims claims(0);
  claims.add(1, opening.caller);
  for (const auto& one : claims.take(1).executables)
    require(one.path.starts_with('/') && !contains(one.path + "/", "/../"), "a path is normal");
  require(claims.take(1).executables.empty(), "a claim serves one connection");
}

// The input is tried as all that comes over the link, and as one stream's header.
const FuzzTarget guest("guest", [](std::string_view input) {
  std::signal(SIGPIPE, SIG_IGN);
  // More notes than their socket holds would wait for a reader, which here is this thread.
  play_guest(input.substr(0, 2048));
  check_claim(input);
});

const FuzzTarget capsule("capsule", [](std::string_view input) {
  const Descriptor file(memfd_create("murmur.yaml", 0));
  require(write_all(file.get(), input), "the file is written");
  Diagnostics diagnostics;
  const auto snapshot =
      load_snapshot({{"--capsule", {fmt::format("/proc/self/fd/{}", file.get())}}}, diagnostics);
  require((snapshot == nullptr) == (diagnostics.errors() > 0), "a refused file gets a message");
  if (!snapshot) return;
  const auto& entries = snapshot->workloads.front().policy->entries();
  require(entries.size() <= 1, "no text of a manifest becomes an entry of its own");
  for (const Entry& entry : entries) {
    for (const Endpoint& endpoint : entry.endpoints)
      require(endpoint.skip_tls && !endpoint.host_glob, "each host is exact");
  }
});

}  // namespace
}  // namespace postern::fuzz
