#include "sandbox/project/checkpoint/restore.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "sandbox/native/system.hpp"
#include "sandbox/project/checkpoint/access.hpp"
#include "sandbox/project/checkpoint/changes.hpp"

namespace postern::checkpoint {
namespace {

using confine::must;

// git takes no file with this ending for a ref.
constexpr const char* draft_name = "postern-undo.lock";

bool is_packed_refs(const Entry& entry) {
  return entry.kind == Kind::file && name_of(entry.path) == "packed-refs";
}

class Restorer {
 public:
  Restorer(const Checkpoint& current, const Checkpoint& wanted, const Scope& scope,
           BlobStore& store)
      : current_(current), wanted_(wanted), scope_(scope), store_(store) {}

  RestoreResult run() {
    const auto changes = differences(current_, wanted_);
    const auto folders = folders_around(changes);
    for (const auto& folder : folders) {
      const Entry* entry = current_.find(folder);
      if (entry != nullptr && entry->is_folder() && (entry->mode & S_IRWXU) != S_IRWXU)
        set_mode(folder, static_cast<unsigned>(entry->mode) | S_IRWXU);
    }
    std::for_each(changes.rbegin(), changes.rend(), [&](const FileChange& change) {
      if (change.before != nullptr) attempt(&Restorer::clear, change);
    });
    // A ref that leaves packed-refs must have its own file by then.
    for (const bool packed_refs : {false, true}) {
      for (const auto& change : changes) {
        if (change.after != nullptr && is_packed_refs(*change.after) == packed_refs)
          attempt(&Restorer::create, change);
      }
    }
    // Last, and from the inside out, since a mode may shut the owner out.
    std::for_each(folders.rbegin(), folders.rend(),
                  [&](const auto& path) { set_folder_mode(path); });
    return std::move(result_);
  }

 private:
  void attempt(void (Restorer::*step)(const Descriptor&, const std::string&, const FileChange&),
               const FileChange& change) {
    const std::string& path = change.either().path;
    try {
      const Descriptor parent = open_parent(path);
      must(parent.get(), "reach", path);
      (this->*step)(parent, std::string(name_of(path)), change);
    } catch (const std::runtime_error& error) {
      result_.failures.emplace_back(error.what());
    }
  }

  // Those that change, and those on the way to a change. A folder comes before what is in it.
  std::set<std::string> folders_around(const std::vector<FileChange>& changes) const {
    std::set<std::string> folders;
    for (const auto& change : changes) {
      std::string_view path = change.either().path;
      if (!change.either().is_folder() && !(change.before && change.before->is_folder()))
        path = parent_of(path);
      while ((is_within(path, scope_.root) || is_within(path, scope_.git_dir)) &&
             folders.emplace(path).second)
        path = parent_of(path);
    }
    return folders;
  }

  void set_folder_mode(const std::string& path) {
    const Entry* wanted = wanted_.find(path);
    if (wanted == nullptr || !wanted->is_folder()) return;
    // That of another user's folder cannot be set, nor was it opened up.
    if (!set_mode(path, static_cast<unsigned>(wanted->mode)) &&
        !is_same(wanted, current_.find(path)))
      result_.failures.push_back(fmt::format("cannot set the mode of {}: {}", path, error_text()));
  }

  // git may be at work in another worktree, so its files are replaced in one step. Other files get
  // no second name, under which an interrupted undo would leave a copy that `hide` does not cover.
  bool is_replaced_by_rename(const FileChange& change) const {
    return change.after != nullptr && change.after->kind == Kind::file &&
           (change.before == nullptr || change.before->kind == Kind::file) &&
           scope_.git_part(change.after->path);
  }

  void clear(const Descriptor& parent, const std::string& name, const FileChange& change) {
    const Entry* old = change.before;
    if (is_replaced_by_rename(change)) return;
    if (old->is_folder() && change.after != nullptr && change.after->is_folder()) return;
    if (old->is_left_out()) {
      if (change.after != nullptr) set_aside(parent, name, old->path);
      return;
    }
    if (unlinkat(parent.get(), name.c_str(), old->is_folder() ? AT_REMOVEDIR : 0) == 0) return;
    if (errno == ENOTEMPTY && change.after != nullptr) {
      set_aside(parent, name, old->path);
    } else if (errno != ENOTEMPTY && errno != ENOENT) {
      must(-1, "remove", old->path);
    }
  }

  void set_aside(const Descriptor& parent, const std::string& name, const std::string& path) {
    for (int number = 1;; ++number) {
      const auto aside = fmt::format("{}.before-undo-{}", name.substr(0, 200), number);
      if (faccessat(parent.get(), aside.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0) continue;
      must(renameat(parent.get(), name.c_str(), parent.get(), aside.c_str()), "set aside", path);
      result_.notes.push_back(
          fmt::format("{} could not be kept, so it was renamed to {}", scope_.shown(path), aside));
      return;
    }
  }

  void create(const Descriptor& parent, const std::string& name, const FileChange& change) {
    const Entry* entry = change.after;
    const int at = parent.get();
    if (is_replaced_by_rename(change)) {
      unlinkat(at, draft_name, 0);
      write_file(parent, draft_name, *entry);
      must(renameat(at, draft_name, at, name.c_str()), "write", entry->path);
      return;
    }
    if (entry->kind == Kind::file) return write_file(parent, name, *entry);
    if (entry->kind == Kind::link) {
      must(symlinkat(entry->content.c_str(), at, name.c_str()), "make", entry->path);
    } else if (entry->kind == Kind::fifo) {
      must(mkfifoat(at, name.c_str(), 0600), "make", entry->path);
    } else if (entry->is_folder() && (change.before == nullptr || !change.before->is_folder())) {
      must(mkdirat(at, name.c_str(), S_IRWXU), "make", entry->path);
    } else {
      return;
    }
    give_to_owner(at, name.c_str(), *entry);
    if (entry->kind == Kind::fifo) set_mode(entry->path, static_cast<unsigned>(entry->mode));
  }

  void write_file(const Descriptor& parent, const std::string& name, const Entry& entry) {
    const Descriptor file = confine::must_open(
        openat(parent.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "write",
        entry.path);
    store_.stream(entry.content,
                  [&](std::string_view piece) { confine::must_write(file, piece, entry.path); });
    const bool is_owners = give_to_owner(file.get(), "", entry) || entry.user == geteuid();
    const auto mode = static_cast<mode_t>(is_owners ? entry.mode : entry.mode & ACCESSPERMS);
    must(fchmod(file.get(), mode), "set the mode of", entry.path);
  }

  // Only root can give a file to another user.
  static bool give_to_owner(int at, const char* name, const Entry& entry) {
    return fchownat(at, name, static_cast<uid_t>(entry.user), static_cast<gid_t>(entry.group),
                    AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;
  }

  const Checkpoint& current_;
  const Checkpoint& wanted_;
  const Scope& scope_;
  BlobStore& store_;
  RestoreResult result_;
};

}  // namespace

void require_blobs(const Checkpoint& current, const Checkpoint& wanted, const BlobStore& store) {
  std::set<std::string> ids;
  for (const auto& change : differences(current, wanted)) {
    for (const Entry* entry : {change.before, change.after}) {
      if (entry != nullptr && entry->kind == Kind::file) ids.insert(entry->content);
    }
  }
  store.require(ids);
}

RestoreResult restore(const Checkpoint& current, const Checkpoint& wanted, const Scope& scope,
                      BlobStore& store) {
  return Restorer(current, wanted, scope, store).run();
}

}  // namespace postern::checkpoint
