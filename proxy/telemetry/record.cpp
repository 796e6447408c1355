#include "proxy/telemetry/record.hpp"

#include <algorithm>
#include <array>

#include <fmt/chrono.h>
#include <fmt/compile.h>

#include "base/text.hpp"
#include "config/settings.hpp"

namespace postern {
namespace {

using namespace std::chrono;
using std::string_view_literals::operator""sv;

// A workload chooses its paths, and must not be able to fill the log with a few requests.
constexpr std::size_t max_text_bytes = 4096;

// Writes the members after the first. Absent values are left out.
class Members {
 public:
  explicit Members(std::string& out) : out_(out) {}

  void text(std::string_view name, std::string_view value) {
    if (value.empty()) return;
    value = value.substr(0, max_text_bytes);
    if (is_plain(value)) return put(",\""sv, name, "\":\""sv, value, "\""sv);
    member(name, json_string(printable(value)));
  }
  void list(std::string_view name, const std::vector<std::string>& values) {
    if (values.empty()) return;
    member(name, "[");
    for (const auto& value : values) {
      if (is_plain(value)) {
        put("\""sv, value, "\","sv);
      } else {
        put(json_string(printable(value)), ","sv);
      }
    }
    out_.back() = ']';
  }
  void number(std::string_view name, std::uint64_t value) {
    const fmt::format_int digits(value);
    member(name, {digits.data(), digits.size()});
  }
  void mark(std::string_view name) { member(name, "true"); }

 private:
  // Building a value for each record would cost more than the rest of its logging. Most texts need
  // no escape, and only the others go through the serializer.
  static bool is_plain(std::string_view text) {
    static constexpr auto plain = [] {
      std::array<bool, 256> table{};
      for (char c = ' '; c <= '~'; ++c) table[c] = c != '"' && c != '\\';
      return table;
    }();
    return std::ranges::all_of(text, [](unsigned char c) { return plain[c]; });
  }
  void member(std::string_view name, std::string_view json) { put(",\""sv, name, "\":"sv, json); }
  template <class... Parts>
  void put(const Parts&... parts) {
    const std::size_t start = out_.size();
    out_.append((parts.size() + ...), '\0');
    char* end = out_.data() + start;
    ((end = std::ranges::copy(parts, end).out), ...);
  }

  std::string& out_;
};

void add_field(Members& members, const AuditField& field) {
  if (const auto* text = std::get_if<std::string>(&field.value)) {
    members.text(field.name, *text);
  } else if (const auto* number = std::get_if<std::uint64_t>(&field.value)) {
    members.number(field.name, *number);
  } else if (const auto* list = std::get_if<std::vector<std::string>>(&field.value)) {
    members.list(field.name, *list);
  } else if (std::get<bool>(field.value)) {
    members.mark(field.name);
  }
}

std::string_view whole_seconds_of(system_clock::time_point time) {
  thread_local std::time_t shown = -1;
  thread_local std::string text;
  const std::time_t now = system_clock::to_time_t(time);
  if (std::exchange(shown, now) != now) text = fmt::format("{:%FT%T}", fmt::gmtime(now));
  return text;
}

template <class Format, class... Values>
void append_formatted(std::string& out, const Format& format, const Values&... values) {
  std::array<char, 96> text;
  out.append(text.data(), fmt::format_to(text.data(), format, values...));
}

std::string& process_members() {
  static std::string members;
  return members;
}

void end_line(std::string& out) { out.append(process_members()).append("}\n"); }

void begin_line(std::string& out, system_clock::time_point time) {
  append_formatted(out, FMT_COMPILE("{{\"time\":\"{}.{:03}Z\""), whole_seconds_of(time),
                   duration_cast<milliseconds>(time.time_since_epoch()).count() % 1000);
}

}  // namespace

void attribute_records_to(const Settings& settings) {
  process_members().clear();
  Members members(process_members());
  members.text("pod", settings.pod);
  members.text("namespace", settings.pod_namespace);
  members.text("run", settings.run);
}

std::string format_caller(const Caller& caller) {
  std::string out;
  Members members(out);
  members.text("binary", caller.binary);
  members.list("ancestors", caller.ancestors);
  if (caller.pid != 0) members.number("pid", caller.pid);
  members.text("container", caller.container);
  members.text("container_name", caller.container_name);
  members.text("source", caller.source.text());
  return out;
}

void append_audit_line(std::string& out, const ReloadRecord& record,
                       system_clock::time_point time) {
  begin_line(out, time);
  Members members(out);
  members.text("event", "reload");
  members.text("result", record.is_whole ? "success" : "failure");
  members.text("policy_version", record.policy_version);
  members.list("stale_workloads", record.stale_workloads);
  members.list("details", record.details);
  end_line(out);
}

void append_audit_line(std::string& out, const EventRecord& record, system_clock::time_point time) {
  begin_line(out, time);
  Members members(out);
  members.text("event", record.event);
  members.text("workload", record.workload);
  for (const AuditField& field : record.fields) add_field(members, field);
  end_line(out);
}

void append_audit_line(std::string& out, const Record& record, system_clock::time_point time) {
  const StreamInfo& info = record.info;
  begin_line(out, time);
  append_formatted(out, FMT_COMPILE(",\"id\":\"{:016x}\""), record.id);
  Members members(out);
  if (record.is_open) members.text("event", "open");
  members.text("workload", record.workload);
  if (!record.is_open) members.text("decision", name_of(info.decision()));
  if (info.refusal()) members.text("reason", name_of(info.refusal()->reason));
  if (info.refusal()) members.text("approval", info.refusal()->approval);
  members.text("policy", info.policy());
  members.text("policy_version", record.policy_version);
  out += record.caller_members;
  if (record.authority != nullptr) {
    members.text("host", record.authority->host);
    members.number("port", record.authority->port);
  }
  members.text("protocol", info.protocol);
  members.text("method", record.method);
  members.text("path", record.path);
  members.text("trace_id", record.trace_id);
  members.text("operation", info.operation);
  for (const AuditField& field : info.fields()) add_field(members, field);
  if (record.status != 0) members.number("status", record.status);
  members.number("bytes_sent", record.traffic.sent);
  members.number("bytes_received", record.traffic.received);
  const auto micros = duration_cast<microseconds>(record.duration).count();
  append_formatted(out, FMT_COMPILE(",\"duration_ms\":{}.{:03}"), micros / 1000, micros % 1000);
  if (info.refusal()) members.text("message", info.refusal()->message);
  end_line(out);
}

}  // namespace postern
