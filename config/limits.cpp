#include "config/limits.hpp"

#include <fmt/core.h>

#include "config/field.hpp"

namespace postern {
namespace {

struct Amount {
  std::string_view key;
  std::size_t Limits::* member;
  std::size_t least = 1;
  std::size_t most = std::size_t{1} << 40;
};

constexpr auto amounts = std::to_array<Amount>({
    {"max_connections", &Limits::max_connections},
    {"max_connections_per_source", &Limits::max_connections_per_source},
    {"max_streams_per_source", &Limits::max_streams_per_source},
    // Beast cannot hold a longer field.
    {"max_head_bytes", &Limits::max_head_bytes, 1024, 65'000},
    {"max_header_fields", &Limits::max_header_fields},
    {"max_trailer_bytes", &Limits::max_trailer_bytes, 2, 32'000},
    {"max_chunk_line_bytes", &Limits::max_chunk_line_bytes, 32, 32'000},
    {"max_buffered_bytes", &Limits::max_buffered_bytes},
    {"max_buffered_bytes_per_source", &Limits::max_buffered_bytes_per_source},
    {"max_replay_bytes", &Limits::max_replay_bytes},
    {"http2_streams", &Limits::http2_streams, 1, 10'000},
    {"http2_stream_window", &Limits::http2_stream_window, 65'535, 64 << 20},
    {"http2_max_stream_window", &Limits::http2_max_stream_window, 65'535, 1 << 29},
    {"max_lookups_per_source", &Limits::max_lookups_per_source},
    {"pool_idle_connections", &Limits::pool_idle_connections},
    {"certificate_cache_entries", &Limits::certificate_cache_entries},
    {"dns_cache_entries", &Limits::dns_cache_entries},
    {"max_dns_names", &Limits::max_dns_names, 1, 1 << 24},
    {"max_dns_names_per_source", &Limits::max_dns_names_per_source},
    {"max_certificates_per_source", &Limits::max_certificates_per_source},
    {"max_hashed_bytes", &Limits::max_hashed_bytes},
    {"audit_queue_bytes", &Limits::audit_queue_bytes, 1 << 17},
    {"refusal_log_bytes_per_source", &Limits::refusal_log_bytes_per_source, 1 << 12},
});

constexpr auto timeouts = std::to_array<std::pair<std::string_view, Duration Limits::*>>({
    {"handshake_timeout", &Limits::handshake_timeout},
    {"request_head_timeout", &Limits::request_head_timeout},
    {"dns_timeout", &Limits::dns_timeout},
    {"connect_timeout", &Limits::connect_timeout},
    {"response_head_timeout", &Limits::response_head_timeout},
    {"stream_idle_timeout", &Limits::stream_idle_timeout},
    {"tunnel_idle_timeout", &Limits::tunnel_idle_timeout},
    {"client_idle_timeout", &Limits::client_idle_timeout},
    {"pool_idle_timeout", &Limits::pool_idle_timeout},
    {"buffer_wait_timeout", &Limits::buffer_wait_timeout},
    {"linger_timeout", &Limits::linger_timeout},
    {"drain_timeout", &Limits::drain_timeout},
});

}  // namespace

void read_limits(const Field& field, Limits& limits) {
  std::vector<std::string_view> keys;
  for (const auto& [key, member, least, most] : amounts) {
    keys.push_back(key);
    limits.*member = field[key].size().value_or(limits.*member);
    if (limits.*member < least || limits.*member > most) {
      field[key].error(fmt::format("it must be from {} to {}", least, most));
    }
  }
  for (const auto& [key, member] : timeouts) {
    keys.push_back(key);
    limits.*member = field[key].duration().value_or(limits.*member);
  }
  field.expect_keys(keys);
}

}  // namespace postern
