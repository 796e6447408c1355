#include "advisor/audit/reader.hpp"

#include <array>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "base/json/json.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::size_t max_line_bytes = std::size_t{4} << 20;
constexpr std::size_t max_warnings = 20;

Descriptor open_log(const std::string& path) {
  return Descriptor(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

// Whether the name now stands for another file, or the file was emptied.
bool was_rotated(const std::string& path, const Descriptor& file) {
  struct stat named{};
  struct stat open{};
  return stat(path.c_str(), &named) == 0 && fstat(file.get(), &open) == 0 &&
         (named.st_ino != open.st_ino || open.st_size < lseek(file.get(), 0, SEEK_CUR));
}

// 2026-01-31T23:59:59, with any fraction and zone.
bool is_timestamp(std::string_view word) {
  return word.size() >= 20 && word[4] == '-' && word[10] == 'T' &&
         word.find_first_not_of("0123456789-T:.Z+") == std::string_view::npos;
}

// By the prefix of `kubectl logs --prefix`. A workload could print anything there.
bool is_of_another_container(std::string_view line) {
  return line.starts_with("[pod/") && !cut(line, ' ').first.ends_with("/postern]");
}

// Less what `kubectl logs` puts before a line with --prefix and --timestamps. Empty for a
// diagnostic in plain text.
std::string_view record_in(std::string_view line) {
  if (line.starts_with("[pod/")) line = cut(line, ' ').second;
  bool has_time = false;
  for (; is_timestamp(cut(line, ' ').first); has_time = true) line = cut(line, ' ').second;
  const bool is_diagnostic = has_time && list_has("info:,warning:,error:", cut(line, ' ').first);
  return is_diagnostic ? std::string_view() : line;
}

}  // namespace

void AuditParser::add_bytes(std::string_view bytes) {
  for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;
       bytes.remove_prefix(end + 1)) {
    pending_.append(bytes.substr(0, end));
    end_line();
  }
  // What is kept of a line that is too long will not parse.
  if (pending_.size() < max_line_bytes) pending_.append(bytes);
}

void AuditParser::end_line() {
  add_line(pending_);
  pending_.clear();
}

void AuditParser::add_line(std::string_view line) {
  if (++number_ == 1) require_plain_text(line);
  line = without_byte_order_mark(line);
  if (is_of_another_container(line)) {
    if (contains(line, "\"decision\"") && ++warnings_ == 1)
      fmt::print(stderr, "{}:{}: warning: only the records of containers named postern count\n",
                 printable(name_), number_);
    return;
  }
  if (!line.starts_with('{')) line = record_in(line);
  if (line.find_first_not_of(" \t\r") == std::string_view::npos) return;
  const auto document = json::Document::parse(line);
  const json::Value root = document ? document->root() : json::Value();
  if (root["event"].is_string() && !root["decision"]) {
    has_records_ = true;
    return;
  }
  if (!root["decision"].is_string() || (root["port"] && !root["port"].is_integer())) {
    if (++warnings_ <= max_warnings)
      fmt::print(stderr, "{}:{}: warning: skipped a line that is not a whole audit record\n",
                 printable(name_), number_);
    if (warnings_ == max_warnings)
      fmt::print(stderr, "further such lines are skipped without a warning\n");
    return;
  }
  has_records_ = true;
  const auto text = [&](std::string_view key) { return root[key].text(); };
  const auto number = [&](std::string_view key) {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(root[key].integer().value_or(0), 0));
  };
  std::vector<std::string_view> ancestors;
  for (const auto ancestor : root["ancestors"].items()) ancestors.push_back(ancestor.text());
  on_record_({text("time"),
              text("workload"),
              text("decision"),
              text("reason"),
              text("binary"),
              text("host"),
              text("protocol"),
              text("method"),
              text("path"),
              text("operation"),
              text("looks_like"),
              text("message"),
              text("model"),
              line,
              static_cast<std::uint16_t>(number("port")),
              static_cast<int>(number("status")),
              number("bytes_sent") > 0 || number("bytes_received") > 0,
              number("input_tokens"),
              number("cached_tokens"),
              number("output_tokens"),
              root["tokens_estimated"].is_true(),
              std::move(ancestors),
              text("source"),
              text("container"),
              text("container_name"),
              text("pod"),
              text("namespace"),
              text("run"),
              text("trace_id")});
}

void AuditParser::finish() {
  end_line();
  if (warnings_ > 0 && !has_records_) fail("none of its lines is an audit record");
}

void AuditParser::fail(std::string_view why) const {
  throw std::runtime_error(fmt::format("cannot read {}: {}", printable(name_), why));
}

void AuditParser::require_plain_text(std::string_view start) const {
  if (start.starts_with("\x1f\x8b")) fail("it is compressed; pipe it through zcat, and give -");
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
    fail("it is in UTF-16; save it as UTF-8");
}

AuditFile::AuditFile(std::string path, OnRecord on_record)
    : path_(std::move(path)), parser_(path_, std::move(on_record)), file_(open_log(path_)) {
  if (!file_) throw std::runtime_error(fmt::format("cannot read {}: {}", path_, error_text()));
}

void AuditFile::read_new() {
  std::array<char, 65536> block;
  while (true) {
    const ssize_t size = file_ ? read(file_.get(), block.data(), block.size()) : -1;
    if (size < 0) throw std::runtime_error(fmt::format("cannot read {}: {}", path_, error_text()));
    parser_.add_bytes({block.data(), static_cast<std::size_t>(size)});
    if (size > 0) continue;
    if (path_ == "-" || !was_rotated(path_, file_)) return;
    file_ = open_log(path_);
  }
}

void read_audit_file(const std::string& path, const OnRecord& on_record, bool follow) {
  AuditFile file(path, on_record);
  while (true) {
    file.read_new();
    if (!follow) break;
    std::this_thread::sleep_for(AuditFile::follow_interval);
  }
  file.finish();
}

}  // namespace postern
