#include "cli/audit_source.hpp"

#include <deque>
#include <set>
#include <thread>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/sandbox_name.hpp"
#include "proxy/control/socket.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

// Several runs share a log if the configuration names one.
std::vector<fs::path> logs_of(const std::vector<IndexedRun>& runs) {
  std::vector<fs::path> logs;
  std::set<fs::path> seen;
  for (const IndexedRun& run : runs) {
    if (auto log = run.audit_log(); is_file(log) && seen.insert(log).second)
      logs.push_back(std::move(log));
  }
  return logs;
}

// One log that cannot be read does not hide the others.
void warn_on_failure(const std::function<void()>& read) {
  try {
    read();
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "warning: {}\n", printable(error.what()));
  }
}

void read_runs(const ProjectScope& scope, const OnRecord& on_record) {
  // A running sandbox has records that are not in its file yet. They sort by their time.
  std::set<std::string, std::less<>> unwritten;
  for (const IndexedRun& run : scope.running()) {
    try {
      if (is_listening(run.control_dir()))
        ask_server(run.control_dir(), "log", [&](auto line) { unwritten.emplace(line); });
    } catch (const std::runtime_error&) {
      // It is suspended or has just ended, and its file will do.
    }
  }
  for (const fs::path& log : logs_of(scope.runs())) {
    warn_on_failure([&] {
      AuditFile(log, [&](const AuditRecord& record) {
        if (const auto same = unwritten.find(record.line); same != unwritten.end())
          unwritten.erase(same);
        on_record(record);
      }).read_new();
    });
  }
  AuditParser parser("sandbox", on_record);
  for (const auto& line : unwritten) parser.add_line(line);
}

// Runs that start later are followed too. Only the logs of those that are running stay open.
[[noreturn]] void follow_runs(const ProjectScope& scope, const OnRecord& on_record) {
  std::set<fs::path> ended;
  std::set<fs::path> opened;
  std::map<fs::path, std::unique_ptr<AuditFile>> files;
  while (true) {
    for (const IndexedRun& run : scope.runs()) {
      if (ended.contains(run.folder)) continue;
      const bool is_running = run.is_running();
      const fs::path log = run.audit_log();
      warn_on_failure([&] {
        if (is_file(log) && opened.insert(log).second)
          files.emplace(log, std::make_unique<AuditFile>(log, on_record));
        if (const auto file = files.find(log); file != files.end()) file->second->read_new();
      });
      if (is_running) continue;
      ended.insert(run.folder);
      // A later run may go on with a log that the configuration names.
      if (log.parent_path() == fs::absolute(scope.state_dir / "logs")) files.erase(log);
    }
    std::this_thread::sleep_for(AuditFile::follow_interval);
  }
}

// The server, and each that takes over from it. A successor repeats the last records.
void follow_servers(const fs::path& state_dir,
                    const std::function<void(std::string_view)>& on_line) {
  constexpr std::size_t max_remembered = 32'768;
  std::deque<std::size_t> last;
  const auto follow_one = [&] {
    const std::set<std::size_t> shown(last.begin(), last.end());
    ask_server(state_dir, "follow", [&](std::string_view line) {
      const std::size_t digest = std::hash<std::string_view>()(line);
      if (shown.contains(digest)) return;
      last.push_back(digest);
      if (last.size() > max_remembered) last.pop_front();
      on_line(line);
    });
  };
  follow_one();
  try {
    while (true) follow_one();
  } catch (const std::runtime_error&) {
    // There is no successor.
  }
}

}  // namespace

std::vector<Option> audit_source_options() {
  return {{"log", "FILE",
           "An audit log, or - for standard input [the project's logs, or the server's records]"},
          {"--workload", "NAME", "Only this workload's records"},
          config_option(),
          state_dir_option(),
          name_option()};
}

AuditSource::AuditSource(const Arguments& arguments) : arguments_(arguments) {
  const bool is_elsewhere = arguments.has("--config") || arguments.has("--state-dir");
  if (!arguments.has("log") || !is_elsewhere) scope_ = project_scope(arguments, Wanted::any_run);
}

Flags AuditSource::flags() const {
  Flags flags = arguments_.flags;
  if (scope_) flags.merge(flags.contains("--config") ? Flags() : with_project_files({}));
  return flags;
}

void AuditSource::read(const OnRecord& on_record) const {
  const bool follow = arguments_.has("--follow");
  const auto workload = arguments_.one("--workload");
  const OnRecord filtered = [&](const AuditRecord& record) {
    if (!workload || *workload == record.workload) on_record(record);
  };
  if (const auto file = arguments_.one("log"))
    return read_audit_file(*file, filtered, follow && file != "-");
  if (scope_ && follow) follow_runs(*scope_, filtered);
  if (scope_) return read_runs(*scope_, filtered);
  AuditParser parser("server", filtered);
  const auto add_line = [&](std::string_view line) { parser.add_line(line); };
  if (follow) {
    follow_servers(control_dir_of(arguments_), add_line);
  } else {
    ask_server(control_dir_of(arguments_), "log", add_line);
  }
  parser.finish();
}

}  // namespace postern
