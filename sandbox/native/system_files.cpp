#include "sandbox/native/system_files.hpp"

#include <algorithm>
#include <array>
#include <iomanip>
#include <set>
#include <span>
#include <sstream>

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>

#include "base/text.hpp"
#include "config/sandbox.hpp"
#include "sandbox/native/paths.hpp"

namespace postern::confine {
namespace {

constexpr std::size_t max_ssh_files = 64;

std::string text_of(const fs::path& file) { return read_whole(file).value_or(""); }

std::vector<std::string> words_of(std::string_view line) {
  std::istringstream stream{std::string(cut(line, '#').first)};
  std::vector<std::string> words;
  for (std::string word; stream >> std::quoted(word);) words.push_back(word);
  return words;
}

// The file with `entry` in place of those that have its name or its id.
std::string with_entry(const fs::path& file, const std::string& entry) {
  const auto own = split(entry, ':');
  const std::string hosts_own = text_of(file);
  std::string text;
  for (const auto line : split(hosts_own, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() > 2 && fields[0] != own[0] && fields[2] != own[2])
      text.append(line).append("\n");
  }
  return text + entry + "\n";
}

// Java and ssh take the home from here and not from $HOME, and an account that a directory service
// holds would have no name at all.
void add_account(const Account& account, std::string_view home, bool has_image,
                 SystemFiles& files) {
  const std::string spare_name = fmt::format("user{}", account.user);
  const passwd* user = getpwuid(account.user);
  if (home.find_first_of(":\n") == std::string_view::npos) {
    files["/etc/passwd"] =
        fmt::format("{}:x:{}:{}:{}:{}:{}", user != nullptr ? user->pw_name : spare_name,
                    account.user, account.group, user != nullptr ? user->pw_gecos : "", home,
                    user != nullptr && !has_image ? user->pw_shell : "/bin/sh");
  }
  const group* own = getgrgid(account.group);
  files["/etc/group"] =
      fmt::format("{}:x:{}:", own != nullptr ? own->gr_name : spare_name, account.group);
}

bool is_pinned(const Snapshot& snapshot, const std::string& name) {
  return name != "localhost" && snapshot.settings.upstream.hosts.contains(lowercase(name));
}

// Only the names of loopback stay. The rest are asked of postern, which then knows the name that a
// connection is for, and finds it in the host's own file.
std::string hosts_file(const Snapshot& snapshot) {
  const std::string hosts_own = text_of("/etc/hosts");
  std::string text;
  std::set<std::string> kept;
  const auto keep = [&](std::string_view address, const std::vector<std::string>& names) {
    if (!names.empty()) text += fmt::format("{} {}\n", address, join(names, " "));
    kept.insert(names.begin(), names.end());
  };
  for (const auto line : split(without_byte_order_mark(hosts_own), '\n')) {
    if (!trim(line).starts_with("127.") && !trim(line).starts_with("::1")) continue;
    auto names = words_of(line);
    const std::string address = names.front();
    names.erase(names.begin());
    std::erase_if(names, [&](const auto& name) { return is_pinned(snapshot, name); });
    keep(address, names);
  }
  if (!kept.contains("localhost")) keep("127.0.0.1", {"localhost"});
  // Programs listen on the address of the machine's own name.
  std::array<char, 256> buffer{};
  gethostname(buffer.data(), buffer.size() - 1);
  const std::string own_name = buffer.data();
  const auto endpoints = snapshot.workloads.front().policy->index().find(lowercase(own_name));
  if (!kept.contains(own_name) && !is_pinned(snapshot, own_name) &&
      std::ranges::count(endpoints, lowercase(own_name), &Endpoint::host) == 0)
    keep("127.0.0.1", {own_name});
  return text;
}

// In a user namespace root's files seem to be nobody's, and ssh refuses to include such a file.
void add_ssh_includes(const std::string& config, SystemFiles& files) {
  for (const auto line : split(config, '\n')) {
    std::string spaced(line);
    std::ranges::replace(spaced, '=', ' ');
    const auto words = words_of(spaced);
    if (words.empty() || !iequals(words.front(), "include")) continue;
    for (const auto& pattern : std::span(words).subspan(1)) {
      for (const auto& file : matching("/etc/ssh", pattern)) {
        const auto text = files.size() < max_ssh_files ? read_whole(file) : std::nullopt;
        if (text && files.emplace(file, *text).second) add_ssh_includes(*text, files);
      }
    }
  }
}

// Chromium's own sandbox needs namespaces, and it does not start without one unless it is told to.
void add_chromium_flags(SystemFiles& files) {
  const fs::path debians = "/etc/chromium.d/default-flags";
  if (const auto text = read_whole(debians))
    files[debians] = *text + "\nexport CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS --no-sandbox\"\n";
}

}  // namespace

SystemFiles system_files_for(const Snapshot& snapshot, const Account& account,
                             std::string_view home) {
  SystemFiles files{{"/etc/resolv.conf", "nameserver 127.0.0.1\n"},
                    {"/etc/hosts", hosts_file(snapshot)}};
  add_account(account, home, sandbox_settings(snapshot.settings).has_image(), files);
  return files;
}

void complete_system_files(SystemFiles& files) {
  for (const char* name : {"/etc/passwd", "/etc/group"}) {
    if (files.contains(name)) files[name] = with_entry(name, files[name]);
  }
  // Root's own sandbox sees root as the owner, and must not be shown what only root may read.
  if (geteuid() != 0) add_ssh_includes(text_of("/etc/ssh/ssh_config"), files);
  add_chromium_flags(files);
}

}  // namespace postern::confine
