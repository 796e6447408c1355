#include "sandbox/native/hide_from_git.hpp"

#include <chrono>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"

namespace postern::confine {
namespace {

bool lies_in(fs::path file, const std::set<fs::path>& paths) {
  while (!file.empty() && !paths.contains(file)) file = file.parent_path();
  return !file.empty();
}

}  // namespace

HiddenFromGit::HiddenFromGit(const HostGit& git, const GitSettings& settings,
                             const GuardScope& scope, Covers& covers)
    : git_(git), settings_(settings), scope_(scope), covers_(covers) {
  settings.write({});
}

// With whether each has the bit. An empty work tree leaves git no file to run a filter on.
std::optional<std::map<std::string, bool>> HiddenFromGit::tracked(const fs::path& git_dir) const {
  const auto listed = git_.run_in(git_dir, scope_.empty_folder, {"ls-files", "-z", "-t"});
  if (!listed) return std::nullopt;
  std::map<std::string, bool> files;
  for (const auto line : split(*listed, '\0')) {
    if (line.starts_with("H ") || line.starts_with("S "))
      files.emplace(line.substr(2), line[0] == 'S');
  }
  return files;
}

bool HiddenFromGit::mark(const fs::path& git_dir, const char* flag,
                         const std::vector<std::string>& files) const {
  constexpr std::size_t batch = 200;
  for (std::size_t at = 0; at < files.size(); at += batch) {
    std::vector<std::string> words{"update-index", flag, "--"};
    words.insert(words.end(), files.begin() + at,
                 files.begin() + std::min(at + batch, files.size()));
    if (!git_.run_in(git_dir, scope_.empty_folder, std::move(words))) return false;
  }
  // Under root, git has just taken the index from its owner.
  if (files.empty() || geteuid() != 0) return true;
  const Descriptor index(open_without_links(git_dir / "index", O_PATH));
  struct stat folder{};
  struct stat status{};
  if (lstat(git_dir.c_str(), &folder) == 0 && fstat(index.get(), &status) == 0 &&
      status.st_nlink == 1)
    return fchownat(index.get(), "", folder.st_uid, folder.st_gid, AT_EMPTY_PATH) == 0;
  return true;
}

void HiddenFromGit::describe(const std::set<fs::path>& hidden) {
  if (hidden == hidden_) return;
  hidden_ = hidden;
  decltype(paths_) paths;
  std::map<fs::path, Repository> repositories;
  for (const fs::path& path : hidden) {
    const auto repository = Repository::around(path.parent_path());
    if (!repository) continue;
    paths[repository->git_dir].insert(path.lexically_relative(repository->work_tree));
    repositories.emplace(repository->git_dir, *repository);
  }
  settings_.write(paths);
  for (const auto& [git_dir, repository] : repositories) exclude(repository, paths.at(git_dir));
  const std::scoped_lock lock(mutex_);
  paths_ = std::move(paths);
  changed_.notify_one();
}

// A repository's own core.excludesFile takes the place of the one in the settings.
void HiddenFromGit::exclude(const Repository& repository, const std::set<fs::path>& paths) {
  const auto config = parse_git_config(read_plain(repository.common_dir / "config").value_or(""));
  if (!config || !config->contains("core.excludesfile")) return;
  const fs::path file = repository.common_dir / "info/exclude";
  if (!is_there(file) && scope_.is_writable(file) && make_folders_without_links(file.parent_path()))
    replace_file(file, "");
  const std::string& name =
      excludes_.try_emplace(file, fmt::format("exclude-{}", excludes_.size())).first->second;
  const auto text = read_plain(covers_.is_covered(file) ? scope_.copies / name : file);
  replace_file(scope_.copies / name, text.value_or("") + ignore_lines(paths));
  if (!covers_.is_covered(file)) covers_.link(file, fs::path(git_copies_folder) / name);
}

void HiddenFromGit::start() {
  set_bits();
  marker_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [&] { return !paths_.empty(); });
      changed_.wait_for(lock, stop, std::chrono::milliseconds(20), [] { return false; });
      lock.unlock();
      try {
        if (!stop.stop_requested()) set_bits();
      } catch (const std::system_error&) {
        continue;  // git could not be started. Meanwhile the filter keeps the files as they are.
      }
    }
  });
}

void HiddenFromGit::set_bits() {
  std::unique_lock lock(mutex_);
  const auto all = paths_;
  lock.unlock();
  for (const auto& [git_dir, paths] : all) {
    struct stat status{};
    if (!scope_.is_writable(git_dir) || lstat((git_dir / "index").c_str(), &status) != 0 ||
        !S_ISREG(status.st_mode))
      continue;
    Index& index = indexes_[git_dir];
    const decltype(index.version) version{
        status.st_ino, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
    if (index.version == version && index.paths == paths) continue;
    std::vector<std::string> files;
    for (const auto& [file, has_bit] : tracked(git_dir).value_or(std::map<std::string, bool>())) {
      if (!has_bit && lies_in(file, paths)) files.push_back(file);
    }
    index.marked.insert(files.begin(), files.end());
    // It fails while another git has the lock, and is then tried again.
    if (!mark(git_dir, "--skip-worktree", files)) continue;
    index.version = version;
    index.paths = paths;
  }
}

void HiddenFromGit::finish(GuardScope& scope) {
  marker_ = {};
  for (const auto& [git_dir, index] : indexes_) {
    if (index.marked.empty() || !is_there(git_dir / "index")) continue;
    std::vector<std::string> files;
    for (const auto& [file, has_bit] : tracked(git_dir).value_or(std::map<std::string, bool>())) {
      if (has_bit && index.marked.contains(file)) files.push_back(file);
    }
    bool is_done = false;
    for (int tries = 0; tries < 20 && !is_done; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(tries * 5));
      is_done = mark(git_dir, "--no-skip-worktree", files);
    }
    if (is_done) continue;
    scope.warn(fmt::format(
        "the index in {} is locked, so git still overlooks changes to {:.1000}; run `git "
        "update-index --no-skip-worktree` on them",
        git_dir.string(), join(files, ", ")));
  }
}

}  // namespace postern::confine
