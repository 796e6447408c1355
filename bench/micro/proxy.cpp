#include <benchmark/benchmark.h>
#include <unistd.h>

#include "certs/ca.hpp"
#include "proxy/http1/parser.hpp"
#include "proxy/telemetry/record.hpp"

namespace postern {
namespace {

void parse_http1(benchmark::State& state) {
  const Limits limits;
  for (auto _ : state) {
    std::string_view input =
        "GET /repos/acme/app/issues?page=2 HTTP/1.1\r\nHost: api.example.test\r\n"
        "User-Agent: curl/7.88.1\r\nAccept: */*\r\nAccept-Encoding: gzip\r\n\r\n";
    Request request;
    Headers trailers;
    benchmark::DoNotOptimize(Http1Parser(request, trailers, limits).read_head(input));
  }
}
BENCHMARK(parse_http1);

void mint_leaf(benchmark::State& state) {
  const auto folder =
      std::filesystem::temp_directory_path() / ("postern-bench-" + std::to_string(getpid()));
  const auto ca = CertificateAuthority::open_or_create(folder, wall_time());
  std::filesystem::remove_all(folder);
  for (auto _ : state) benchmark::DoNotOptimize(ca.mint("api.example.test", wall_time()));
}
BENCHMARK(mint_leaf);

void audit_line(benchmark::State& state) {
  const Caller caller{
      .binary = "/usr/bin/curl", .ancestors = {"/usr/bin/bash", "/usr/bin/node"}, .pid = 4321};
  const Authority authority{"api.example.test", 443};
  const StreamInfo info;
  const std::string caller_members = format_caller(caller);
  const Record record{.id = 1,
                      .workload = "default",
                      .caller = &caller,
                      .caller_members = caller_members,
                      .authority = &authority,
                      .info = info,
                      .method = "GET",
                      .path = "/repos/acme/app/issues",
                      .status = 200,
                      .traffic = {0, 1024}};
  std::string line;
  for (auto _ : state) {
    line.clear();
    append_audit_line(line, record, std::chrono::system_clock::now());
  }
}
BENCHMARK(audit_line);

}  // namespace
}  // namespace postern
