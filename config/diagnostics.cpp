#include "config/diagnostics.hpp"

#include <cstdio>
#include <memory>
#include <tuple>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {

std::string Diagnostic::text() const {
  const std::string_view kind = severity == Severity::error ? "error" : "warning";
  const auto place =
      source.line == 0 ? *source.file : fmt::format("{}:{}", location_of(source), source.column);
  return printable(fmt::format("{}: {}: {}", place, kind, message));
}

void Diagnostics::error(Source source, std::string message) {
  all_.push_back({Diagnostic::Severity::error, std::move(source), std::move(message)});
  ++errors_;
}

void Diagnostics::warn(Source source, std::string message) {
  all_.push_back({Diagnostic::Severity::warning, std::move(source), std::move(message)});
}

void Diagnostics::flaw(Source source, std::string message) {
  if (is_strict_) return error(std::move(source), std::move(message));
  warn(std::move(source), std::move(message));
}

std::vector<Diagnostic> Diagnostics::sorted() const {
  auto sorted = all_;
  const auto place = [](const Diagnostic& one) {
    return std::tie(*one.source.file, one.source.line, one.source.column, one.message);
  };
  std::sort(sorted.begin(), sorted.end(),
            [&](const Diagnostic& a, const Diagnostic& b) { return place(a) < place(b); });
  return sorted;
}

Source source_named(std::string name) {
  return {std::make_shared<const std::string>(std::move(name))};
}

std::string location_of(const Source& source) {
  return fmt::format("{}:{}", *source.file, source.line);
}

std::string did_you_mean(std::string_view word, std::span<const std::string_view> known) {
  if (word.size() > 64) return {};
  std::string_view best;
  std::size_t best_distance = word.size() / 3 + 2;
  for (const auto candidate : known) {
    const auto distance = edit_distance(word, candidate);
    if (distance >= best_distance) continue;
    best = candidate;
    best_distance = distance;
  }
  return best.empty() ? "" : fmt::format("; did you mean '{}'?", best);
}

std::optional<std::string> read_text_file(const std::filesystem::path& path, std::size_t limit,
                                          Diagnostics& diagnostics) {
  const auto fail = [&](std::string message) {
    diagnostics.error(source_named(path), std::move(message));
    return std::nullopt;
  };
  diagnostics.note_input(path);
  const std::unique_ptr<FILE, decltype(&fclose)> file(std::fopen(path.c_str(), "re"), &fclose);
  // A pipe has no size, and is read until it passes the limit.
  std::error_code has_no_size;
  const auto size = std::filesystem::file_size(path, has_no_size);
  const auto too_large = fmt::format("the file is over the limit of {} MiB", limit >> 20);
  if (!has_no_size && size > limit) return fail(too_large);
  std::string text;
  text.reserve(has_no_size ? 0 : size);
  for (std::array<char, 65536> block{}; file && text.size() <= limit;) {
    const auto count = std::fread(block.data(), 1, block.size(), file.get());
    if (count == 0) break;
    text.append(block.data(), count);
  }
  if (!file || std::ferror(file.get()) != 0) {
    return fail("cannot read the file: " + std::generic_category().message(errno));
  }
  if (text.size() > limit) return fail(too_large);
  if (!is_utf8(text) || text.find('\0') != std::string::npos) {
    return fail("the file is not UTF-8 text; save it with the UTF-8 encoding");
  }
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  for (auto at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  return text;
}

}  // namespace postern
