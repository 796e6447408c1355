// Reads audit records, one at a time. Failures throw std::runtime_error.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "advisor/audit/record.hpp"
#include "base/descriptor.hpp"

namespace postern {

using OnRecord = std::function<void(const AuditRecord&)>;

// Records of events are passed over, and a damaged line is skipped with a warning.
class AuditParser {
 public:
  // `name` is what messages call the source.
  AuditParser(std::string name, OnRecord on_record)
      : name_(std::move(name)), on_record_(std::move(on_record)) {}

  void add_bytes(std::string_view bytes);
  void add_line(std::string_view line);
  // Takes a last line that has no end. Throws if there were only damaged lines.
  void finish();

 private:
  [[noreturn]] void fail(std::string_view why) const;
  void require_plain_text(std::string_view start) const;
  void end_line();

  std::string name_;
  OnRecord on_record_;
  std::string pending_;
  std::size_t number_ = 0;
  std::size_t warnings_ = 0;
  bool has_records_ = false;
};

// A log that may still be growing, and may be rotated.
class AuditFile {
 public:
  static constexpr std::chrono::milliseconds follow_interval{100};

  AuditFile(std::string path, OnRecord on_record);
  // The whole lines that were written since the last call.
  void read_new();
  void finish() { parser_.finish(); }

 private:
  std::string path_;
  AuditParser parser_;
  Descriptor file_;
};

// `path` is - for standard input. With `follow` it never returns.
void read_audit_file(const std::string& path, const OnRecord& on_record, bool follow = false);

}  // namespace postern
