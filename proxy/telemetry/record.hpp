// What is known of one request or tunnel, and the lines of the audit log.
#pragma once

#include <chrono>

#include "filters/stream_info.hpp"

namespace postern {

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
  const Authority* authority = nullptr;
  const StreamInfo& info;
  std::string_view method;
  std::string_view path;
  int status = 0;
  Traffic traffic;
  std::chrono::nanoseconds duration{};

  // Nothing was relayed for it.
  bool is_refusal() const {
    return info.decision() == Decision::deny && info.refusal() && traffic.sent == 0 &&
           traffic.received == 0;
  }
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

// One JSON object, and a line end. `time` is when the record ended.
void append_audit_line(std::string& out, const ReloadRecord& record,
                       std::chrono::system_clock::time_point time);
void append_audit_line(std::string& out, const EventRecord& record,
                       std::chrono::system_clock::time_point time);
void append_audit_line(std::string& out, const Record& record,
                       std::chrono::system_clock::time_point time);

}  // namespace postern
