#include "sandbox/native/file_guard.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "sandbox/native/git_guard.hpp"
#include "sandbox/native/hide.hpp"
#include "sandbox/native/hide_from_git.hpp"
#include "sandbox/native/steps.hpp"

namespace postern::confine {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::vector<fs::path> real_paths(const std::vector<fs::path>& paths) {
  std::vector<fs::path> all;
  for (const fs::path& path : paths) {
    if (const auto found = resolve(path)) all.push_back(found->path);
  }
  return all;
}

// The folders to walk. The system's are large, and hold no files of a project's.
std::vector<fs::path> roots_of(const GuardRequest& request, const GuardScope& scope) {
  std::set<fs::path> folders;
  for (const auto& [path, place] : scope.view.places) {
    if (scope.is_writable(path)) folders.insert(path);
  }
  for (const fs::path& path : request.hide.empty() ? std::vector<fs::path>() : request.read) {
    const std::string top = path.has_relative_path() ? *path.relative_path().begin() : "usr";
    if (!list_has("usr,lib,lib32,lib64,bin,sbin,proc,sys,dev,nix", top) ||
        is_within(scope.view.working_folder, path))
      folders.insert(path);
  }
  for (const fs::path& path : request.hide_folders) {
    if (scope.view.shows_host(path, GrantedPath::Access::read)) folders.insert(path);
  }
  std::vector<fs::path> roots;
  for (const fs::path& folder : folders) {
    if (folder.has_relative_path() && (roots.empty() || !is_within(folder, roots.back())))
      roots.push_back(folder);
  }
  return roots;
}

std::vector<fs::path> bases_of(const GuardRequest& request) {
  std::vector<fs::path> bases = request.read;
  bases.push_back(request.project_folder);
  std::erase(bases, "/");
  return bases;
}

// All that the guard's process holds while the sandbox runs.
class Watcher {
 public:
  Watcher(const GuardRequest& request, const HostGit& git, const GitSettings& settings,
          GuardScope& scope, const Descriptor& mount_namespace)
      : scope_(scope),
        covers_(mount_namespace),
        git_guard_(request.write, settings.global(), git, scope, covers_),
        hider_(request.hide, bases_of(request), covers_),
        hidden_from_git_(git, settings, scope, covers_),
        watch_(
            roots_of(request, scope), [this](const auto& entry) { return visit(entry); },
            [this](const auto&... event) { git_guard_.observe(event...); }) {
    watch_.walk_all();
    // A grant may itself match.
    for (const fs::path& path : request.read) {
      if (!is_within(scope.view.working_folder, path))
        hider_.visit({path.parent_path().native(), path.filename().native(),
                      is_real_folder(path) ? TreeWatch::Type::folder : TreeWatch::Type::file});
    }
    git_guard_.protect(watch_);
    hidden_from_git_.describe(hider_.hidden());
    hidden_from_git_.start();
  }

  void watch_until_end_of(const Descriptor& sandbox) {
    const auto interval = watch_.descriptor() < 0 ? 20ms : 250ms;
    for (auto next_round = Clock::now();;) {
      std::array<pollfd, 2> events{{{sandbox.get(), POLLIN, 0}, {watch_.descriptor(), POLLIN, 0}}};
      poll(events.data(), events.size(),
           watch_.has_pending() ? 0 : static_cast<int>(interval.count()));
      if (events[0].revents != 0) return;
      watch_.catch_up();
      const auto start = Clock::now();
      const bool is_round = start >= next_round;
      if (is_round) hider_.check();
      git_guard_.check(watch_, is_round);
      hidden_from_git_.describe(hider_.hidden());
      if (is_round)
        next_round = start + std::clamp<Clock::duration>(20 * (Clock::now() - start), interval, 1s);
    }
  }

  void check_once_more() {
    watch_.finish();
    git_guard_.check(watch_, true);
  }

  void finish() {
    git_guard_.finish();
    hidden_from_git_.finish(scope_);
  }

 private:
  bool visit(const TreeWatch::Entry& entry) {
    git_guard_.visit(entry);
    // A hidden folder is walked too: the sandbox may have made it, and still be in it.
    hider_.visit(entry);
    if (entry.type != TreeWatch::Type::folder) return true;
    const auto place = scope_.view.places.find(entry.path());
    return place == scope_.view.places.end() || place->second.kind != GrantedPath::Kind::hidden;
  }

  GuardScope& scope_;
  Covers covers_;
  GitGuard git_guard_;
  Hider hider_;
  HiddenFromGit hidden_from_git_;
  TreeWatch watch_;
};

void leave_postern(int kept) {
  setsid();
  for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGIO}) std::signal(number, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) let_go_of(stream);
  close_range(STDERR_FILENO + 1, kept - 1, 0);
  close_range(kept + 1, ~0U, 0);
}

void guard(const Plan& plan, const fs::path& folder, const Channel& postern) {
  leave_postern(postern.descriptor());
  GuardScope scope{plan.view, plan.guard.state_dir, folder / "copies", folder / "empty"};
  const HostGit git(plan.guard.write);
  const GitSettings settings(git, scope);
  if (!plan.guard.kept_home.empty()) settings.refresh_identity(plan.guard.kept_home);
  // Variables such as GIT_INDEX_FILE are meant for the user's own repository.
  for (const char* name : {"GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"})
    unsetenv(name);
  // git fetches a partial clone's missing objects unasked, with the programs that its keys name.
  setenv("GIT_ALLOW_PROTOCOL", "none", 1);
  const Note start = postern.expect(Word::go);
  const Descriptor& sandbox = start.descriptors.at(1);
  Watcher watcher(plan.guard, git, settings, scope, start.descriptors.at(0));
  postern.send(Word::ready);
  try {
    watcher.watch_until_end_of(sandbox);
  } catch (const std::exception& error) {
    syscall(SYS_pidfd_send_signal, sandbox.get(), SIGKILL, nullptr, 0);
    pollfd end{sandbox.get(), POLLIN, 0};
    poll(&end, 1, -1);
    scope.warn(std::string("the sandbox was stopped, as its files could not be guarded: ") +
               error.what());
  }
  try {
    watcher.check_once_more();
  } catch (const std::exception& error) {
    scope.warn(std::string(error.what()) + "; look at it before you run git there");
  }
  watcher.finish();
  for (const std::string& warning : scope.warnings) postern.send(Word::status, warning);
}

fs::path add_to_plan(Plan& plan) {
  std::string folder = plan.guard.state_dir / "git-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) must(-1, "make", folder);
  const fs::path copies = fs::path(folder) / "copies";
  fs::create_directory(copies);
  fs::create_directory(fs::path(folder) / "empty");
  if (plan.account.is_other_user)
    must(chown(copies.c_str(), plan.account.user, plan.account.group), "hand over", copies);
  plan.view.places[git_copies_folder] = {GrantedPath::Kind::host, GrantedPath::Access::write,
                                         copies, !plan.view.programs};
  plan.view.places[covers_folder] = {GrantedPath::Kind::empty};
  const std::string variable = "GIT_CONFIG_SYSTEM";
  if (std::ranges::none_of(plan.environment, [&](const auto& one) { return one.name == variable; }))
    plan.environment.push_back({variable, fs::path(git_copies_folder) / git_settings_file});
  return folder;
}

pid_t start_guard(const Plan& plan, const fs::path& folder, Channel postern) {
  if (const pid_t process = must(fork(), "start the guard of the sandbox's files")) return process;
  try {
    guard(plan, folder, postern);
  } catch (const std::exception& error) {
    postern.send(Word::failed, error.what());
  }
  std::error_code left;
  fs::remove_all(folder, left);
  postern.send(Word::go);
  _exit(0);
}

}  // namespace

GuardRequest plan_guard(ViewRequest& request, const std::vector<std::string>& hide,
                        const fs::path& project_folder, const fs::path& state_dir) {
  GuardRequest guard{.write = real_paths(request.write),
                     .hide = hide,
                     .project_folder = project_folder,
                     .state_dir = fs::weakly_canonical(state_dir),
                     .kept_home = request.kept_home};
  for (const std::string& pattern : hide) {
    const auto rooted = RootedPattern::of(pattern, project_folder);
    if (!rooted) continue;
    guard.hide.push_back(rooted->pattern);
    guard.hide_folders.push_back(rooted->folder);
  }
  grant_repository(request);
  guard.read = real_paths(request.read);
  std::ranges::copy(real_paths(request.write), std::back_inserter(guard.read));
  return guard;
}

FileGuard::FileGuard(Plan& plan) : FileGuard(plan, Channel::make_pair()) {}

FileGuard::FileGuard(Plan& plan, std::pair<Channel, Channel> ends)
    : folder_(add_to_plan(plan)),
      process_(start_guard(plan, folder_, std::move(ends.second))),
      channel_(std::move(ends.first)) {}

FileGuard::~FileGuard() {
  shutdown(channel_.descriptor(), SHUT_RDWR);
  waitpid(process_, nullptr, 0);
}

void FileGuard::start(Descriptor mount_namespace, pid_t first_process) const {
  const std::array descriptors{
      std::move(mount_namespace),
      must_open(syscall(SYS_pidfd_open, first_process, 0), "watch the sandbox's first process")};
  channel_.send(Word::go, "", descriptors);
  channel_.expect(Word::ready);
}

std::vector<std::string> FileGuard::finish() const {
  std::vector<std::string> warnings;
  try {
    while (auto note = channel_.receive()) {
      if (note->word == Word::go) return warnings;
      warnings.push_back(std::move(note->text));
    }
  } catch (const std::runtime_error& error) {
    warnings.emplace_back(error.what());
  }
  warnings.emplace_back(
      "the guard of the sandbox's files ended early; look at git's hooks and configuration before "
      "you run git");
  return warnings;
}

}  // namespace postern::confine
