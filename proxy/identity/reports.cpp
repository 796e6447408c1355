#include "proxy/identity/reports.hpp"

#include <array>
#include <cstring>

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "proxy/identity/procfs.hpp"

namespace postern {
namespace {

constexpr std::size_t generation_bytes = std::size_t{4} << 20;
// Linux repeats an unanswered SYN for about as long.
constexpr std::chrono::seconds generation_time{128};
constexpr std::size_t overhead_bytes = 128;  // Of one report in a hash table.

template <class Part>
Part take_part(std::string_view& bytes) {
  Part part{};
  bytes.copy(reinterpret_cast<char*>(&part), sizeof part);
  bytes.remove_prefix(std::min(bytes.size(), sizeof part));
  return part;
}

std::string take_path(std::string_view& bytes, std::size_t size) {
  std::string_view names = bytes.substr(0, size);
  bytes.remove_prefix(names.size());
  std::string path;
  path.reserve(names.size());
  while (!names.empty()) {
    names.remove_suffix(1);
    const std::size_t start = names.rfind('\0') + 1;
    path.append("/").append(names.substr(start));
    names = names.substr(0, start);
  }
  return path;
}

std::optional<std::uint32_t> first_sequence_number(int socket) {
  std::array<std::uint8_t, 512> headers{};
  socklen_t size = headers.size();
  if (getsockopt(socket, IPPROTO_TCP, TCP_SAVED_SYN, headers.data(), &size) != 0) return {};
  const bool is_v4 = headers[0] >> 4 == 4;
  // IPv6 has 40 bytes, with the next header's protocol in the seventh.
  const std::size_t start = is_v4 ? (headers[0] & 0xf) * 4 : 40;
  tcphdr tcp{};
  if (size < start + sizeof tcp || (!is_v4 && headers[6] != IPPROTO_TCP)) return {};
  std::memcpy(&tcp, &headers[start], sizeof tcp);
  return ntohl(tcp.th_seq);
}

}  // namespace

std::optional<ConnectionKey> key_of(const Flow& flow) {
  const auto sequence_number = first_sequence_number(flow.socket);
  if (!sequence_number) return std::nullopt;
  ConnectionKey key{.destination_port = flow.original.port,
                    .first_sequence_number = *sequence_number};
  std::memcpy(key.source, flow.peer.ip.bytes.data(), sizeof key.source);
  std::memcpy(key.destination, flow.original.ip.bytes.data(), sizeof key.destination);
  return key;
}

ProcessInfo read_report(std::string_view report) {
  const auto head = take_part<ConnectReport>(report);
  ProcessInfo info{.container = container_in(take_path(report, head.cgroup_bytes)),
                   .view = {head.mount_namespace, head.root}};
  while (!report.empty()) {
    const auto process = take_part<ProcessReport>(report);
    info.executables.push_back({take_path(report, process.path_bytes),
                                static_cast<int>(process.pid),
                                {process.mount, process.inode, process.size,
                                 process.changed_seconds, process.changed_nanoseconds}});
  }
  if (info.executables.empty()) {
    info.why_unknown =
        "its executable's path is too deep, or it put off its SYN with TCP Fast Open";
  }
  return info;
}

bool Reports::Equal::operator()(const ConnectionKey& a, const ConnectionKey& b) const {
  return std::memcmp(&a, &b, sizeof a) == 0;
}

void Reports::add(std::string_view report) {
  if (const auto now = Clock::now(); newer_bytes_ >= generation_bytes || now >= newer_until_) {
    newer_until_ = now + generation_time;
    older_ = std::exchange(newer_, {});
    newer_bytes_ = 0;
  }
  std::string_view rest = report;
  const auto key = take_part<ConnectionKey>(rest);
  // Two sockets share a key only by design, or once in billions. Then neither is believed.
  const bool is_repeated = take(key).has_value();
  newer_bytes_ +=
      newer_.emplace(key, is_repeated ? "" : report).first->second.size() + overhead_bytes;
}

std::optional<std::string> Reports::take(const ConnectionKey& key) {
  auto found = newer_.extract(key);
  if (found) newer_bytes_ -= found.mapped().size() + overhead_bytes;
  if (!found) found = older_.extract(key);
  return found ? std::optional(std::move(found.mapped())) : std::nullopt;
}

}  // namespace postern
