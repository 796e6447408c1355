// Every limit and timeout that can be configured. docs/reference/configuration.md has the table.
#pragma once

#include <chrono>
#include <cstddef>

namespace postern {

using Duration = std::chrono::milliseconds;

struct Limits {
  std::size_t max_connections = 32768;
  std::size_t max_connections_per_source = 8192;
  std::size_t max_streams_per_source = 4096;
  std::size_t max_head_bytes = std::size_t{60} << 10;
  std::size_t max_header_fields = 128;
  std::size_t max_trailer_bytes = std::size_t{8} << 10;
  std::size_t max_chunk_line_bytes = std::size_t{4} << 10;
  std::size_t max_buffered_bytes = std::size_t{256} << 20;
  std::size_t max_buffered_bytes_per_source = std::size_t{128} << 20;
  std::size_t max_replay_bytes = std::size_t{64} << 10;
  std::size_t http2_streams = 100;
  std::size_t http2_stream_window = std::size_t{256} << 10;
  std::size_t http2_max_stream_window = std::size_t{64} << 20;
  std::size_t max_lookups_per_source = 64;
  std::size_t pool_idle_connections = 1024;
  std::size_t certificate_cache_entries = 1024;
  std::size_t dns_cache_entries = 4096;
  std::size_t max_dns_names = 262'144;
  std::size_t max_dns_names_per_source = 8192;
  std::size_t max_certificates_per_source = 3000;  // New ones, in a minute.
  std::size_t max_hashed_bytes = std::size_t{1} << 30;
  std::size_t audit_queue_bytes = std::size_t{16} << 20;
  std::size_t refusal_log_bytes_per_source = std::size_t{1} << 20;  // In a second.

  Duration handshake_timeout = std::chrono::seconds(10);
  Duration request_head_timeout = std::chrono::seconds(30);
  Duration dns_timeout = std::chrono::seconds(10);
  Duration connect_timeout = std::chrono::seconds(10);
  Duration response_head_timeout = std::chrono::minutes(10);
  Duration stream_idle_timeout = std::chrono::minutes(5);
  Duration tunnel_idle_timeout = std::chrono::hours(24);
  Duration client_idle_timeout = std::chrono::seconds(75);
  Duration pool_idle_timeout = std::chrono::seconds(30);
  Duration buffer_wait_timeout = std::chrono::minutes(10);
  Duration linger_timeout = std::chrono::seconds(5);
  Duration drain_timeout = std::chrono::seconds(25);
};

class Field;
void read_limits(const Field& field, Limits& limits);

}  // namespace postern
