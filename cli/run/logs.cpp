#include "cli/run/logs.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <map>

#include <fcntl.h>
#include <fmt/core.h>

#include "advisor/audit/reader.hpp"
#include "base/text.hpp"
#include "sandbox/environment.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_lines = 5;
constexpr std::size_t max_kinds = 1000;

std::string now_as(const char* format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, gmtime_r(&now, &parts))};
}

std::string describe(const AuditRecord& record) {
  const auto place = record.port == 443 ? std::string(record.host)
                                        : fmt::format("{}:{}", record.host, record.port);
  return printable(fmt::format(
      "{:.16} {:.100}{:.60} by {:.100} ({})", record.method.empty() ? "TCP" : record.method, place,
      record.path,
      record.binary.empty() ? "an unknown program" : fs::path(record.binary).filename().string(),
      record.reason));
}

std::string advice(const Settings& settings) {
  const std::string log = shell_quoted(settings.audit_log);
  const std::string policy =
      settings.policy.size() == 1 && fs::is_regular_file(settings.policy.front())
          ? " --policy " + shell_quoted(settings.policy.front().native())
          : "";
  return fmt::format(
      "To see them all: postern log --denied {}\nFor a policy that allows them: postern suggest{} "
      "{}\n{}",
      printable(log), printable(policy), printable(log),
      settings.policy.empty() ? "This folder has no policy yet: postern init writes one.\n" : "");
}

}  // namespace

fs::path new_audit_log(const fs::path& state_dir) {
  return state_dir / "logs" / fmt::format("{}-{}.jsonl", now_as("%Y%m%dT%H%M%SZ"), getpid());
}

DivertedErrors::DivertedErrors(const fs::path& file)
    : screen_(confine::must_open(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "keep standard error")) {
  const Descriptor opened = confine::must_open(
      open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), "open", file);
  dup2(opened.get(), STDERR_FILENO);
}

DivertedErrors::~DivertedErrors() { dup2(screen_.get(), STDERR_FILENO); }

std::string audit_time_now() { return now_as("%Y-%m-%dT%H:%M:%S"); }

std::string summarise_refusals(const Snapshot& snapshot, const std::string& since) {
  const Settings& settings = snapshot.settings;
  const Policy& policy = *snapshot.workloads.front().policy;
  if (!fs::is_regular_file(settings.audit_log)) return {};
  std::map<std::string, std::size_t> counts;
  std::size_t total = 0;
  read_audit_file(settings.audit_log, [&](const AuditRecord& record) {
    if (record.decision != "deny" || record.time < since) return;
    if (record.is_quiet_under(policy)) return;
    ++total;
    if (auto line = describe(record); counts.size() < max_kinds || counts.contains(line))
      ++counts[std::move(line)];
  });
  if (total == 0) return {};
  std::vector<std::pair<std::string, std::size_t>> ranked(counts.begin(), counts.end());
  std::ranges::sort(ranked, [](const auto& a, const auto& b) { return a.second > b.second; });
  ranked.resize(std::min(ranked.size(), max_lines));
  std::string text = fmt::format("postern refused {} request{}{}:\n", total, total == 1 ? "" : "s",
                                 counts.size() > max_lines ? ", most often" : "");
  for (const auto& [line, count] : ranked) text += fmt::format("{:>5}  {}\n", count, line);
  return text + advice(settings);
}

}  // namespace postern
