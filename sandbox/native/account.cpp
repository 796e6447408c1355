#include "sandbox/native/account.hpp"

#include <array>

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/text.hpp"
#include "sandbox/native/paths.hpp"

namespace postern::confine {
namespace {

constexpr unsigned nobody = 65534;

// A name stands for the machine's account of that name, if there is one.
template <class Entry>
unsigned id_of(const std::optional<std::string>& name, unsigned usual,
               Entry* (*look_up)(const char*), unsigned Entry::* id) {
  if (!name) return usual;
  if (const auto number = parse_unsigned(*name)) return static_cast<unsigned>(*number);
  const Entry* entry = look_up(name->c_str());
  return entry == nullptr ? usual : entry->*id;
}

void write_about(pid_t process, std::string_view name, std::string_view text) {
  const auto path = fmt::format("/proc/{}/{}", process, name);
  must_write(must_open(open(path.c_str(), O_WRONLY | O_CLOEXEC), "open", path), text, path);
}

}  // namespace

Account account_for(const Confinement& confinement) {
  const bool is_root = geteuid() == 0;
  const Account account{
      .user =
          id_of(confinement.run_as_user, is_root ? nobody : geteuid(), getpwnam, &passwd::pw_uid),
      .group = id_of(confinement.run_as_group, is_root || getegid() == 0 ? nobody : getegid(),
                     getgrnam, &group::gr_gid),
      .is_other_user = is_root && confinement.run_as_user};
  if (account.user == 0 || account.group == 0)
    throw std::runtime_error(
        "a sandbox never runs as root: give process.run_as_user and run_as_group other values, or "
        "leave them out");
  return account;
}

void map_account(pid_t process, const Account& account) {
  const auto map = [&](unsigned inside, unsigned own) {
    return account.is_other_user ? fmt::format("0 {0} 1\n{1} {1} 1\n", own, inside)
                                 : fmt::format("{} {} 1\n", inside, own);
  };
  if (!account.is_other_user) write_about(process, "setgroups", "deny");
  write_about(process, "uid_map", map(account.user, geteuid()));
  write_about(process, "gid_map", map(account.group, getegid()));
}

void drop_privileges(const Account& account) {
  for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; ++capability)
    must(prctl(PR_CAPBSET_DROP, capability), "drop a capability");
  if (account.is_other_user) must(setgroups(0, nullptr), "leave root's groups");
  must(setresgid(account.group, account.group, account.group), "become process.run_as_group");
  must(setresuid(account.user, account.user, account.user), "become process.run_as_user");
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  must(syscall(SYS_capset, &header, none.data()), "drop the capabilities");
  must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
}

}  // namespace postern::confine
