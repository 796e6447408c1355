#include "proxy/control/description.hpp"

#include <fstream>
#include <stdexcept>
#include <utility>

#include <boost/json/value.hpp>

#include "base/files.hpp"
#include "base/json/write.hpp"
#include "base/text.hpp"
#include "proxy/control/socket.hpp"

namespace postern {
namespace {

constexpr std::int64_t description_version = 1;
constexpr std::string_view description_file = "flags.json";
constexpr std::string_view path_flags =
    "--config,--policy,--capsule,--inference-routes,--state-dir,--upstream-ca,--read,--write,--"
    "audit-log";

std::string portable_value(std::string_view flag, const std::string& value) {
  if (flag == "--env" && contains(value, "=")) return value.substr(0, value.find('=') + 1);
  if (!list_has(path_flags, flag) || value.empty() || value == "-" || value.starts_with('~'))
    return value;
  std::error_code no_working_folder;
  return std::filesystem::absolute(value, no_working_folder);
}

std::string file_behind(const std::string& log) {
  std::error_code missing;
  if (log == "-" || std::filesystem::is_other(log, missing)) return "";
  // /dev/stdout may lead to a file, but only for this process.
  if (log.starts_with("/dev/") || log.starts_with("/proc/"))
    return std::filesystem::canonical(log, missing);
  return std::filesystem::absolute(log, missing);  // It may be missing, while it is rotated.
}

std::optional<Description> parse_description(std::string_view text) {
  const auto document = json::Document::parse(text);
  if (!document || document->root()["version"].integer() != description_version)
    return std::nullopt;
  Description description{.audit_log = document->root()["audit_log"].text()};
  for (const auto [flag, values] : document->root()["flags"].members()) {
    auto& given = description.flags[std::string(flag)];
    for (const json::Value value : values.items()) given.emplace_back(value.text());
  }
  return description;
}

}  // namespace

std::string description_of(const Snapshot& snapshot) {
  boost::json::object flags;
  for (const auto& [flag, values] : snapshot.flags) {
    auto& written = flags[flag].emplace_array();
    if (flag == "command") continue;
    for (const std::string& value : values) written.emplace_back(portable_value(flag, value));
  }
  // The reader's default may be another.
  flags["--state-dir"].emplace_array().emplace_back(
      portable_value("--state-dir", snapshot.settings.state_dir));

  return json::serialize(
             boost::json::object{{"version", description_version},
                                 {"flags", std::move(flags)},
                                 {"audit_log", file_behind(snapshot.settings.audit_log)}}) +
         "\n";
}

void save_description(const std::filesystem::path& folder, const Snapshot& snapshot) {
  // It is not synced, which would slow each start. A reader passes over one that is not whole.
  const std::filesystem::path file = folder / description_file;
  std::ofstream(file) << description_of(snapshot);
}

std::optional<Description> read_description(const std::filesystem::path& folder) {
  return parse_description(read_whole(folder / description_file).value_or(""));
}

std::optional<Description> ask_for_description(const std::filesystem::path& control_dir) {
  std::string answer;
  try {
    ask_server(control_dir, "describe", [&](std::string_view line) { answer = line; });
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
  return parse_description(answer);
}

}  // namespace postern
