// What is known of one request or tunnel, and the lines of the audit log.
#pragma once

#include <chrono>

#include "filters/stream_info.hpp"

namespace postern {

struct Settings;

// Body bytes, seen from the workload.
struct Traffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

struct Record {
  std::uint64_t id = 0;
  bool is_open = false;  // It is still running, and will have another record when it ends.
  std::string_view workload;
  std::string_view policy_version;
  const Caller* caller = nullptr;
  std::string_view caller_members;  // Of format_caller().
  const Authority* authority = nullptr;
  const StreamInfo& info;
  std::string_view method;
  std::string_view path;
  std::string_view trace_id;
  int status = 0;
  Traffic traffic;
  std::chrono::nanoseconds duration{};
};

struct ReloadRecord {
  bool is_applied = false;
  std::string_view policy_version;  // The one that is in force afterwards.
  const std::vector<std::string>& details;
};

// Something that has happened to a workload, such as a person's answer.
struct EventRecord {
  std::string_view event;
  std::string_view workload;
  std::vector<AuditField> fields;
};

// Every later record of this process names its pod, or its run. Call it before any is written.
void attribute_records_to(const Settings& settings);
// The members that all records of one connection share.
std::string format_caller(const Caller& caller);

// One JSON object, and a line end. `time` is when the record ended.
void append_audit_line(std::string& out, const ReloadRecord& record,
                       std::chrono::system_clock::time_point time);
void append_audit_line(std::string& out, const EventRecord& record,
                       std::chrono::system_clock::time_point time);
void append_audit_line(std::string& out, const Record& record,
                       std::chrono::system_clock::time_point time);

}  // namespace postern
