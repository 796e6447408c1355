#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/audit_source.hpp"

namespace postern {
namespace {

constexpr std::size_t summary_rows = 20;
constexpr std::size_t max_summary_groups = 100'000;

enum class Colour : std::uint8_t { dim = 2, red = 31, green = 32, yellow = 33 };

std::string shown(std::string_view text) { return text.empty() ? "-" : printable(text); }

std::string place_of(const AuditRecord& record) {
  const bool is_usual = record.port == 443 || record.port == 0;
  return shown(is_usual ? std::string(record.host)
                        : Authority{std::string(record.host), record.port}.text());
}

// Where the request came from, as far as the workload's name does not tell.
std::string origin_of(const AuditRecord& record) {
  if (!record.pod.empty()) return fmt::format("{}/{}", record.pod_namespace, record.pod);
  if (!record.container_name.empty()) return std::string(record.container_name);
  if (!record.run.empty()) return fmt::format("run {}", record.run);
  const bool is_local = record.source == "127.0.0.1" || record.source == "::1";
  return is_local && record.workload != "unknown" ? "" : std::string(record.source);
}

bool is_from(const AuditRecord& record, std::string_view name) {
  const std::array names{record.source, record.container_name, record.pod, record.pod_namespace};
  return std::ranges::count(names, name) > 0 || name == origin_of(record) ||
         (!record.container.empty() && name.starts_with(record.container));
}

class View {
 public:
  View() {
    const char* no_colour = std::getenv("NO_COLOR");
    has_colour_ = isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == 0);
  }

  void add(const AuditRecord& record, bool is_quiet) {
    const Colour colour = record.decision == "deny"    ? Colour::red
                          : record.decision == "audit" ? Colour::yellow
                                                       : Colour::green;
    std::string time(record.time.substr(0, std::string_view("2026-01-31T23:59:59").size()));
    std::replace(time.begin(), time.end(), 'T', ' ');
    std::string what = place_of(record) + printable(record.path);
    if (!record.operation.empty()) what += "  " + printable(record.operation);
    if (!record.reason.empty()) what += "  " + paint(colour, printable(record.reason));
    if (record.workload != "default")
      what += "  " + paint(Colour::dim, "[" + shown(record.workload) + "]");
    if (const auto origin = origin_of(record); !origin.empty())
      what += "  " + paint(Colour::dim, "(" + printable(origin) + ")");
    fmt::print("{}  {}  {:>3}  {:<16}  {:<7} {}\n", paint(Colour::dim, shown(time)),
               paint(colour, fmt::format("{:<5}", shown(record.decision))),
               record.status == 0 ? "-" : std::to_string(record.status),
               shown(record.binary.substr(record.binary.rfind('/') + 1)),
               shown(record.method.empty() ? record.protocol : record.method), what);
    ++records_;
    if (!record.breaks_policy()) return;
    ++(is_quiet ? quiet_ : violations_);
    if (is_quiet) return;
    Group group{shown(record.binary), place_of(record), shown(record.reason)};
    if (groups_.size() < max_summary_groups || groups_.contains(group)) ++groups_[std::move(group)];
  }

  void print_summary() const {
    fmt::print("{}{} shown, {} refused or audited{}\n", records_ == 0 ? "" : "\n", records_,
               violations_, quiet_ == 0 ? "" : fmt::format(", and {} quiet", quiet_));
    std::vector<std::pair<Group, std::size_t>> rows(groups_.begin(), groups_.end());
    std::sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
      return std::tie(b.second, a.first) < std::tie(a.second, b.first);
    });
    rows.resize(std::min(rows.size(), summary_rows));
    std::array<std::size_t, 2> widths{};
    for (const auto& [group, count] : rows)
      widths = {std::max(widths[0], group[0].size()), std::max(widths[1], group[1].size())};
    for (const auto& [group, count] : rows) {
      fmt::print("{:>7}  {:<{}}  {:<{}}  {}\n", count, group[0], widths[0], group[1], widths[1],
                 paint(Colour::red, group[2]));
    }
    if (groups_.size() > rows.size())
      fmt::print("         and {} more\n", groups_.size() - rows.size());
  }

 private:
  using Group = std::array<std::string, 3>;  // Binary, host and reason.

  std::string paint(Colour colour, const std::string& text) const {
    return has_colour_ ? fmt::format("\033[{}m{}\033[0m", static_cast<int>(colour), text) : text;
  }

  bool has_colour_;
  std::size_t records_ = 0;
  std::size_t violations_ = 0;
  std::size_t quiet_ = 0;
  std::map<Group, std::size_t> groups_;
};

// The snapshot is null if the files cannot be loaded, and then nothing is quiet.
bool is_quiet_in(const Snapshot* snapshot, const AuditRecord& record) {
  return snapshot != nullptr && record.breaks_policy() &&
         std::ranges::any_of(snapshot->workloads, [&](const Workload& workload) {
           return workload.name == record.workload && record.is_quiet_under(*workload.policy);
         });
}

int show_log(const Arguments& arguments) {
  if (arguments.has("--follow") || arguments.one("log") == "-")
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const bool only_denied = arguments.has("--denied");
  const bool as_json = arguments.has("--json");
  const auto from = arguments.one("--from");
  const auto run = arguments.one("--run");
  const auto trace = arguments.one("--trace");
  const AuditSource source(arguments);
  Diagnostics ignored;
  const auto snapshot = load_snapshot(source.flags(), ignored);
  View view;
  source.read([&](const AuditRecord& record) {
    if (only_denied && !record.breaks_policy()) return;
    if ((from && !is_from(record, *from)) || (run && *run != record.run)) return;
    if (trace && !iequals(*trace, record.trace_id)) return;
    if (!as_json) return view.add(record, is_quiet_in(snapshot.get(), record));
    fmt::print("{}\n", record.line.substr(0, record.line.rfind('}') + 1));
  });
  if (!as_json) view.print_summary();
  return exit_yes;
}

}  // namespace

Command log_command() {
  auto options = audit_source_options();
  options.push_back({"-f,--follow", "", "Go on as records are written"});
  options.push_back({"--denied", "", "Only what was refused, or would have been"});
  options.push_back({"--from", "NAME", "Only from this address, container, pod or namespace"});
  options.push_back({"--run", "N", "Only this run's records"});
  options.push_back({"--trace", "ID", "Only the requests with this trace id"});
  options.push_back({"--json", "", "Print each record as it was logged, and no summary"});
  return {"log", "Show the audit log, for a person", "postern log --denied --follow",
          std::move(options), show_log};
}

}  // namespace postern
