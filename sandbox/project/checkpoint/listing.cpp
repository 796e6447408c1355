#include "sandbox/project/checkpoint/listing.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "sandbox/native/system.hpp"

namespace postern::checkpoint {
namespace {

// docs/reference/runs.md states these.
constexpr std::int64_t mebibyte = 1 << 20;
constexpr std::int64_t max_ignored_file = 5 * mebibyte;
constexpr std::int64_t max_ignored_folder = 20 * mebibyte;
constexpr std::size_t max_ignored_entries = 1000;
constexpr std::int64_t max_file = 256 * mebibyte;
constexpr std::int64_t max_total = 2048 * mebibyte;
constexpr std::size_t max_entries = 1'000'000;
constexpr std::size_t max_depth = 200;
constexpr std::size_t max_folder_path = PATH_MAX - NAME_MAX - 2;

// A bare repository may have its worktrees beside these.
constexpr auto repository_names = std::to_array<std::string_view>(
    {"HEAD", "config", "config.worktree", "hooks", "index", "info", "logs", "modules", "objects",
     "packed-refs", "refs", "reftable", "shallow", "worktrees"});

std::int64_t nanoseconds(const timespec& time) {
  constexpr std::uint64_t second = 1'000'000'000;
  // Unsigned, since a workload can set a time that overflows.
  return static_cast<std::int64_t>(time.tv_sec * second + time.tv_nsec);
}

std::vector<std::string> names_in(const Descriptor& folder, const std::string& path) {
  std::vector<std::string> names;
  alignas(dirent64) std::array<char, 8192> buffer;
  while (const ssize_t size = getdents64(folder.get(), buffer.data(), buffer.size())) {
    if (size < 0 && errno == ENOENT) break;
    confine::must(size, "list", path);
    for (ssize_t at = 0; at < size;) {
      const auto* item = reinterpret_cast<const dirent64*>(&buffer[at]);
      const std::string_view name = item->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      at += item->d_reclen;
    }
  }
  std::sort(names.begin(), names.end());
  return names;
}

// Finds paths that are mostly asked for in order.
class Cursor {
 public:
  explicit Cursor(const Checkpoint* checkpoint) : checkpoint_(checkpoint) {}

  const Entry* find(const std::string& path) {
    if (checkpoint_ == nullptr) return nullptr;
    const auto& entries = checkpoint_->entries;
    const bool is_next = next_ < entries.size() && entries[next_].path == path;
    const Entry* found = is_next ? &entries[next_] : checkpoint_->find(path);
    if (found != nullptr) next_ = found - entries.data() + 1;
    return found;
  }

 private:
  const Checkpoint* checkpoint_;
  std::size_t next_ = 0;
};

class Walker {
 public:
  Walker(const CaptureRequest& request, IgnoredPaths& ignored, BorrowedRights& rights)
      : request_(request),
        ignored_(ignored),
        rights_(rights),
        cache_(request.cache),
        baseline_(request.baseline) {
    if (request.cache != nullptr) entries_.reserve(request.cache->entries.size() + 64);
    if (request.baseline == nullptr) return;
    for (const Entry& entry : request.baseline->entries) {
      if (entry.kind == Kind::hidden) hidden_files_.emplace(entry.inode, entry.mtime);
    }
  }

  void add_top(const std::string& path) {
    const Descriptor parent = open_parent(path);
    if (!parent && errno == ENOENT) return;
    confine::must(parent.get(), "open", parent_of(path));
    add(parent, path, {.top = &request_.scope.root, .is_in_git = path != request_.scope.root});
  }

  std::vector<Entry> take() { return std::move(entries_); }

 private:
  struct Context {
    const std::string* top = nullptr;  // Of the nearest repository.
    std::size_t depth = 0;
    bool is_in_git = false;
    bool only_known = false;  // Lists only what the baseline has.
  };

  void add(const Descriptor& parent, const std::string& path, const Context& context) {
    const Entry* known = baseline_.find(path);
    if (context.only_known && known == nullptr) return;
    if (known == nullptr) ++unknown_;
    const char* name = path.c_str() + path.rfind('/') + 1;
    struct stat status{};
    if (fstatat(parent.get(), name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno != ENOENT) entries_.push_back({path, Kind::unreadable});
      return;
    }
    Entry& entry = entries_.emplace_back();
    entry.path = path;
    entry.kind = Kind::special;
    entry.mode = status.st_mode & ALLPERMS;
    entry.user = status.st_uid;
    entry.group = status.st_gid;
    entry.inode = static_cast<std::int64_t>(status.st_ino);
    if (!S_ISDIR(status.st_mode)) {
      entry.size = status.st_size;
      entry.mtime = nanoseconds(status.st_mtim);
    }
    if (known != nullptr && known->is_left_out()) {
      entry.kind = known->kind;
    } else if (request_.hidden.contains(path) ||
               (known == nullptr && hidden_files_.contains({entry.inode, entry.mtime}))) {
      entry.kind = Kind::hidden;
    } else if (S_ISREG(status.st_mode)) {
      add_file(entry, status, known != nullptr || context.is_in_git, *context.top);
    } else if (S_ISDIR(status.st_mode)) {
      add_folder(parent, path, known, context);
    } else if (S_ISLNK(status.st_mode)) {
      std::array<char, PATH_MAX> target;
      const ssize_t size = readlinkat(parent.get(), name, target.data(), target.size());
      entry.kind = size < 0 ? Kind::unreadable : Kind::link;
      if (size > 0) entry.content.assign(target.data(), size);
    } else if (S_ISFIFO(status.st_mode)) {
      entry.kind = Kind::fifo;
    }
  }

  void add_file(Entry& entry, const struct stat& status, bool is_wanted, const std::string& top) {
    // A pack of any size is kept, unless it is a sparse file and so no pack.
    const auto is_pack = [&] {
      return request_.scope.is_object(entry.path) && status.st_blocks * 1024 > entry.size;
    };
    if ((entry.size > max_file && !is_pack()) ||
        (entry.size > max_ignored_file && !is_wanted && ignored_.contains(top, entry.path))) {
      entry.kind = Kind::too_large;
      return;
    }
    entry.kind = Kind::file;
    entry.ctime = nanoseconds(status.st_ctim);
    bytes_ += entry.size;
    const Entry* cached = cache_.find(entry.path);
    if (cached != nullptr && cached->kind == Kind::file && cached->ctime == entry.ctime &&
        cached->mtime == entry.mtime && cached->size == entry.size && cached->inode == entry.inode)
      entry.content = cached->content;
  }

  void add_folder(const Descriptor& parent, const std::string& path, const Entry* known,
                  Context context) {
    const std::size_t index = entries_.size() - 1;
    entries_[index].kind = Kind::too_large;
    if (++context.depth > max_depth || path.size() > max_folder_path) return;
    constexpr unsigned needed = S_IRUSR | S_IXUSR;
    if ((entries_[index].mode & needed) != needed) rights_.add(path, needed);
    const std::string name(name_of(path));
    const Descriptor folder(
        openat(parent.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!folder) {
      if (errno != EACCES && errno != ENOENT && errno != ENOTDIR) confine::must(-1, "open", path);
      entries_[index].kind = Kind::unreadable;
      return;
    }
    auto names = names_in(folder, path);
    if (path == request_.scope.git_dir && !is_within(path, request_.scope.root)) {
      std::erase_if(names, [&](const std::string& one) {
        return path != request_.scope.worktree_dir &&
               std::ranges::count(repository_names, one) == 0;
      });
    }
    context.is_in_git |= name == ".git" || path == request_.scope.git_dir;
    context.only_known |= known != nullptr && known->kind == Kind::partial_folder;
    if (add_children(folder, path, names, context)) {
      entries_[index].kind = context.only_known ? Kind::partial_folder : Kind::folder;
    } else if (known != nullptr && known->is_folder()) {
      context.only_known = true;
      add_children(folder, path, names, context);
      entries_[index].kind = Kind::partial_folder;
    }
  }

  // False, with nothing added, if they are too much.
  bool add_children(const Descriptor& folder, const std::string& path,
                    const std::vector<std::string>& names, const Context& context) {
    const std::size_t first = entries_.size();
    const std::int64_t bytes_before = bytes_;
    Context inner = context;
    if (std::binary_search(names.begin(), names.end(), ".git")) inner.top = &path;
    const bool may_drop = context.depth > 1 && !context.is_in_git && !context.only_known;
    bool may_be_ignored = may_drop;
    const std::size_t unknown_before = unknown_;
    std::string child = path + "/";
    for (const auto& name : names) {
      child.resize(path.size() + 1);
      child += name;
      if (child == request_.scope.root) continue;
      add(folder, child, inner);
      bool is_too_much = may_drop && entries_.size() > max_entries;
      if (may_be_ignored && unknown_ > unknown_before &&
          (entries_.size() - first > max_ignored_entries ||
           bytes_ - bytes_before > max_ignored_folder)) {
        may_be_ignored = false;
        is_too_much |= ignored_.contains(*context.top, path);
      }
      if (!is_too_much) continue;
      entries_.resize(first);
      bytes_ = bytes_before;
      return false;
    }
    return true;
  }

  const CaptureRequest& request_;
  IgnoredPaths& ignored_;
  BorrowedRights& rights_;
  Cursor cache_;
  Cursor baseline_;
  // By inode and mtime, so that one is still known after its folder was renamed.
  std::set<std::pair<std::int64_t, std::int64_t>> hidden_files_;
  std::vector<Entry> entries_;
  std::int64_t bytes_ = 0;
  std::size_t unknown_ = 0;  // How many paths were met that the baseline does not have.
};

// The largest files go first. Those that the baseline has do not count.
void fit_total(std::vector<Entry>& entries, const CaptureRequest& request) {
  std::int64_t total = 0;
  for (const Entry& entry : entries) total += entry.kind == Kind::file ? entry.size : 0;
  if (total <= max_total) return;
  std::vector<Entry*> files;
  for (Entry& entry : entries) {
    if (entry.kind != Kind::file) continue;
    if (request.scope.is_object(entry.path) ||
        (request.baseline != nullptr && request.baseline->find(entry.path) != nullptr)) {
      total -= entry.size;
    } else if (!request.scope.git_part(entry.path)) {
      files.push_back(&entry);
    }
  }
  std::ranges::sort(files, std::greater(), &Entry::size);
  for (Entry* file : files) {
    if (total <= max_total) break;
    total -= file->size;
    file->kind = Kind::too_large;
    file->content.clear();
  }
}

}  // namespace

Checkpoint list_files(const CaptureRequest& request, IgnoredPaths& ignored,
                      BorrowedRights& rights) {
  const Scope& scope = request.scope;
  Walker walker(request, ignored, rights);
  const bool has_two_tops = !scope.git_dir.empty() && !is_within(scope.git_dir, scope.root);
  const bool is_git_first = has_two_tops && comes_before(scope.git_dir, scope.root);
  if (is_git_first) walker.add_top(scope.git_dir);
  walker.add_top(scope.root);
  if (has_two_tops && !is_git_first) walker.add_top(scope.git_dir);
  Checkpoint listed{walker.take()};
  if (is_within(scope.root, scope.git_dir))
    std::ranges::sort(listed.entries, comes_before, &Entry::path);
  fit_total(listed.entries, request);
  return listed;
}

}  // namespace postern::checkpoint
