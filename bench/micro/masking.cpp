#include <random>

#include <benchmark/benchmark.h>

#include "filters/credentials/substitution.hpp"
#include "filters/masking/forms.hpp"
#include "filters/masking/masker.hpp"

namespace postern {
namespace {

// The argument is the secret's length.
void mask_16_kib(benchmark::State& state) {
  std::mt19937 random(std::random_device{}());
  const auto letters = [&](std::int64_t count) {
    std::string text;
    while (std::ssize(text) < count) text += static_cast<char>('a' + random() % 26);
    return text;
  };
  const Masks masks{patterns_of(std::array{Secret(letters(state.range(0)))})};
  const std::string piece = letters(16 << 10);
  Masker masker(masks);
  for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(masker.feed(piece, true));
  state.SetBytesProcessed(state.iterations() * std::ssize(piece));
}
BENCHMARK(mask_16_kib)->Arg(12)->Arg(40)->Arg(1000);

// What a request pays that uses no credential.
void look_for_placeholders(benchmark::State& state) {
  Request request{{}, "GET", "/repos/acme/app/issues?state=open&per_page=100", "api.example.test"};
  request.headers.add("User-Agent", "curl/7.88.1");
  request.headers.add("Accept", "application/vnd.github+json");
  request.headers.add("Accept-Encoding", "deflate, gzip, br, zstd");
  request.headers.add("Authorization", "Bearer 0123456789abcdef0123456789abcdef01234567");
  for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(holds_placeholder(request));
}
BENCHMARK(look_for_placeholders);

}  // namespace
}  // namespace postern
