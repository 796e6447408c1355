#include "sandbox/native/landlock.hpp"

#include <algorithm>
#include <cstdlib>

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/text.hpp"

namespace postern::confine {
namespace {

using Rights = std::uint64_t;

// Debian 12's header ends at ABI 2.
constexpr Rights truncate_file = 1U << 14;
constexpr Rights control_device = 1U << 15;
constexpr Rights reach_socket = 1U << 16;
constexpr std::uint64_t scope_sockets_and_signals = 0b11;
struct RulesetAttributes {
  Rights files = 0;
  Rights network = 0;
  std::uint64_t scopes = 0;
};

constexpr Rights execute = LANDLOCK_ACCESS_FS_EXECUTE;
constexpr Rights reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr Rights changing_file = LANDLOCK_ACCESS_FS_WRITE_FILE | truncate_file | control_device;
constexpr Rights for_files = execute | LANDLOCK_ACCESS_FS_READ_FILE | changing_file | reach_socket;
constexpr Rights writing =
    (reach_socket - 1) & ~(execute | LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK);

Rights known_to(int abi) {
  return (LANDLOCK_ACCESS_FS_REFER - 1) | (abi >= 2 ? LANDLOCK_ACCESS_FS_REFER : 0) |
         (abi >= 3 ? truncate_file : 0) | (abi >= 5 ? control_device : 0) |
         (abi >= 9 ? reach_socket : 0);
}

class Ruleset {
 public:
  explicit Ruleset(int abi)
      : attributes_{.files = known_to(abi), .scopes = abi >= 6 ? scope_sockets_and_signals : 0},
        rules_(must_open(syscall(SYS_landlock_create_ruleset, &attributes_, sizeof attributes_, 0),
                         "start Landlock")) {}

  void allow(int file, Rights rights) {
    struct stat status{};
    must(fstat(file, &status), "examine a granted path");
    if (!S_ISDIR(status.st_mode)) rights &= for_files;
    if (S_ISSOCK(status.st_mode)) rights |= reach_socket;
    const landlock_path_beneath_attr rule{rights & attributes_.files, file};
    // Pipes and the like have no path, and Landlock leaves them alone.
    if (syscall(SYS_landlock_add_rule, rules_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0 &&
        errno != EBADFD)
      must(-1, "add a Landlock rule");
  }
  void allow(const fs::path& path, Rights rights) {
    allow(must_open(open_without_links(path, O_PATH), "open", path).get(), rights);
  }
  void enforce() { must(syscall(SYS_landlock_restrict_self, rules_.get(), 0), "apply Landlock"); }

 private:
  RulesetAttributes attributes_;
  Descriptor rules_;
};

}  // namespace

int landlock_abi() {
  const long kernel =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  const char* most = secure_getenv("POSTERN_MAX_LANDLOCK_ABI");
  return static_cast<int>(std::min<std::uint64_t>(
      std::max(kernel, 0L), parse_unsigned(most == nullptr ? "" : most).value_or(UINT64_MAX)));
}

void apply_landlock(const View& view, int abi) {
  Ruleset rules(abi);
  const Rights running = view.programs ? 0 : execute;
  for (const auto& [path, place] : view.places) {
    if (place.is_optional && !Descriptor(open_without_links(path, O_PATH))) continue;
    if (place.access == GrantedPath::Access::list) rules.allow(path, LANDLOCK_ACCESS_FS_READ_DIR);
    if (place.access == GrantedPath::Access::read) rules.allow(path, reading | running);
    if (place.access == GrantedPath::Access::write) rules.allow(path, writing | running);
  }
  for (const auto& path : view.programs.value_or(std::vector<fs::path>()))
    rules.allow(path, execute);
  // /dev/stdout and its like open the file anew.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    const int mode = fcntl(stream, F_GETFL) & O_ACCMODE;
    rules.allow(stream, (mode == O_WRONLY ? 0 : reading) | (mode == O_RDONLY ? 0 : changing_file));
  }
  rules.enforce();
}

}  // namespace postern::confine
