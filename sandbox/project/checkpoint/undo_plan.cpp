#include "sandbox/project/checkpoint/undo_plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/project/checkpoint/changes.hpp"
#include "sandbox/project/checkpoint/refs.hpp"

namespace postern::checkpoint {
namespace {

// The rest of the common folder is the main worktree's own.
bool is_shared_by_worktrees(std::string_view git_part) {
  for (const auto name : {"objects", "refs", "logs/refs", "packed-refs", "reftable", "config",
                          "hooks", "info", "shallow", "lfs", "rr-cache"}) {
    if (is_within(git_part, name)) return true;
  }
  return git_part.empty() || git_part == "logs" || git_part == "worktrees";
}

// git was at work when the checkpoint was taken. Put back, its lock would stop every later git.
bool is_gits_lock(const Entry& entry, const Scope& scope) {
  if (entry.kind != Kind::file || !entry.path.ends_with(".lock")) return false;
  const auto part = scope.git_part(entry.path);
  const auto name = name_of(entry.path);
  return part && (contains(*part, "refs") || name.ends_with("HEAD.lock") || name == "index.lock" ||
                  name == "config.lock" || name == "shallow.lock" || name == "postern-undo.lock");
}

class Planner {
 public:
  Planner(const UndoRequest& request, BlobStore& store)
      : request_(request), scope_(request.scope), store_(store) {
    for (const Entry& entry : request.before.entries) {
      if (!is_gits_lock(entry, scope_)) wanted_.emplace_hint(wanted_.end(), entry.path, entry);
    }
  }

  UndoPlan plan() {
    const auto changes = differences(request_.before, request_.current);
    for (const FileChange& change : changes) {
      if (must_stay(change)) keep_current(change.either().path);
    }
    spare_other_worktrees(changes);
    // Nested repositories and submodules may have worktrees too.
    for (const Entry& entry : request_.current.entries) {
      if (name_of(entry.path) != "worktrees" || !request_.scope.git_part(entry.path)) continue;
      const std::string folder(parent_of(entry.path));
      if (folder == request_.scope.git_dir || request_.before.find(folder + "/HEAD") == nullptr)
        continue;
      scope_ = {request_.scope.root, folder, folder};
      spare_other_worktrees(changes);
    }
    scope_ = request_.scope;
    UndoPlan plan{.notes = std::move(notes_)};
    for (auto& [path, entry] : wanted_) {
      const auto parent = wanted_.find(parent_of(path));
      const bool is_top = path == scope_.root || path == scope_.git_dir;
      if (is_top || (parent != wanted_.end() && parent->second.is_folder())) {
        plan.wanted.entries.push_back(entry);
      } else {
        entry.kind = Kind::special;  // So that what is below it goes too.
      }
    }
    return plan;
  }

 private:
  struct Order {
    using is_transparent = void;
    bool operator()(std::string_view a, std::string_view b) const { return comes_before(a, b); }
  };

  // From the present, or if the run destroyed it, from before the run.
  std::string line_of(const std::string& path) {
    auto line = first_line_of(request_.current.find(path), store_);
    return line.empty() ? first_line_of(request_.before.find(path), store_) : line;
  }

  void spare_other_worktrees(const std::vector<FileChange>& changes) {
    find_other_worktrees();
    if (others_.empty()) return;
    for (const FileChange& change : changes) {
      if (is_another_worktrees(change)) keep_current(change.either().path);
    }
    keep_others_refs();
  }

  void find_other_worktrees() {
    others_.clear();
    if (scope_.git_dir.empty()) return;
    if (scope_.worktree_dir != scope_.git_dir) others_[scope_.git_dir] = "";
    const auto folder = scope_.git_dir + "/worktrees";
    for (const Checkpoint* checkpoint : {&request_.before, &request_.current}) {
      for (const Entry& entry : checkpoint->entries) {
        if (parent_of(entry.path) != folder || entry.path == scope_.worktree_dir) continue;
        const std::string top = (fs::path(entry.path) / line_of(entry.path + "/gitdir"))
                                    .lexically_normal()
                                    .parent_path();
        if (!is_among_the_changes(entry.path, top))
          others_[entry.path] = top == scope_.root ? "" : top;
      }
    }
  }

  // A worktree that was deleted from this one, or that the run made in it or in its private /tmp.
  bool is_among_the_changes(const std::string& folder, const std::string& top) const {
    const bool is_runs =
        request_.before.find(folder) == nullptr && request_.after.find(folder) != nullptr;
    if (!is_within(top, scope_.root)) return is_runs && access(top.c_str(), F_OK) != 0;
    return !is_beyond_listing(top) && (is_runs || request_.current.find(top) == nullptr);
  }

  bool is_beyond_listing(std::string_view path) const {
    for (; is_within(path, scope_.root); path = parent_of(path)) {
      if (const Entry* entry = request_.current.find(path))
        return entry->is_left_out() || entry->kind == Kind::partial_folder;
    }
    return false;
  }

  bool did_run_change(const std::string& path) const {
    return !is_same(request_.before.find(path), request_.after.find(path));
  }

  bool must_stay(const FileChange& change) {
    const std::string& path = change.either().path;
    if (change.before != nullptr && change.before->is_left_out()) {
      if (change.before->kind != Kind::hidden) note(path, "was not kept, so it is not put back");
      return true;
    }
    if (change.after != nullptr && change.after->is_left_out()) {
      if (change.before != nullptr && change.after->kind != Kind::hidden) return false;
      if (change.after->kind != Kind::hidden) note(path, "stays, since it could not be kept");
      return true;
    }
    if (change.before != nullptr || !scope_.is_object(path)) return false;
    // Objects go only together with the folder that has them all.
    const Entry* earlier = request_.before.find(parent_of(parent_of(path)));
    return earlier != nullptr && earlier->is_folder();
  }

  bool is_another_worktrees(const FileChange& change) const {
    const std::string& path = change.either().path;
    if (!is_within(path, scope_.git_dir) ||
        (is_within(path, scope_.root) && !scope_.git_part(path) && path != scope_.git_dir)) {
      const auto holds_it = [&](const auto& other) { return is_within(path, other.second); };
      return std::ranges::any_of(others_, holds_it) && !did_run_change(path);
    }
    const auto part =
        std::string_view(path).substr(std::min(path.size(), scope_.git_dir.size() + 1));
    if (is_within(part, "reftable")) return has_reftable();
    // These are settled ref by ref.
    if (is_within(part, "refs") || is_within(part, "logs/refs") || part == "packed-refs")
      return false;
    if (is_within(part, "objects")) return change.before == nullptr && scope_.is_object(path);
    if (is_shared_by_worktrees(part)) return change.after != nullptr && !did_run_change(path);
    std::string owner = scope_.git_dir;
    if (is_within(part, "worktrees"))
      owner += fmt::format("/worktrees/{}", cut(cut(part, '/').second, '/').first);
    if (!others_.contains(owner)) return false;
    // Of its own files, only those that the run destroyed come back.
    const auto name = name_of(path);
    const bool is_vital = name == "index" || name == "gitdir" || name == "commondir";
    return change.after != nullptr || request_.after.find(path) != nullptr ||
           !(is_vital || request_.after.find(owner + "/HEAD") == nullptr);
  }

  bool has_reftable() const {
    return request_.current.find(scope_.git_dir + "/reftable/tables.list") != nullptr;
  }

  std::string branch_of(const std::string& folder) {
    const auto head = line_of(folder + "/HEAD");
    if (head.starts_with("ref: ")) return head.substr(5);
    const auto rebased = line_of(folder + "/rebase-merge/head-name");
    return rebased.empty() ? line_of(folder + "/rebase-apply/head-name") : rebased;
  }

  // Worktrees share their refs. So a ref goes back only if it is this worktree's or the run moved
  // it, and never while another has it checked out, unless it is gone.
  void keep_others_refs() {
    if (has_reftable()) notes_.emplace_back("the refs stay, since worktrees share their reftable");
    const Refs before = read_refs(request_.before, scope_, store_);
    const Refs after = read_refs(request_.after, scope_, store_);
    const Refs current = read_refs(request_.current, scope_, store_);
    std::set<std::string> theirs;
    for (const auto& [folder, top] : others_) theirs.insert(branch_of(folder));
    const auto own = first_line_of(request_.before.find(scope_.worktree_dir + "/HEAD"), store_);
    Refs all = before;
    all.insert(current.begin(), current.end());
    std::set<std::string> deleted;
    for (const auto& [name, any] : all) {
      const auto was = value_of(before, name);
      const auto now = value_of(current, name);
      const bool did_run_move = was != value_of(after, name);
      if (was == now) continue;
      if (theirs.contains(name)) {
        if (now.size() < 40 || !is_lower_hex(now)) continue;
        notes_.push_back(name + " stays, since another worktree has it checked out");
      } else if (did_run_move || own == "ref: " + name) {
        continue;
      }
      keep_current(scope_.git_dir + "/logs/" + name);
      keep_ref(scope_.git_dir + "/" + name, now);
      if (now.empty()) deleted.insert(name);
    }
    const auto packed = wanted_.find(scope_.git_dir + "/packed-refs");
    if (!deleted.empty() && packed != wanted_.end() && packed->second.kind == Kind::file)
      packed->second.content = store_.add(without_refs(text_of(&packed->second, store_), deleted));
  }

  void keep_ref(const std::string& path, const std::string& value) {
    keep_current(path);
    if (value.empty() || wanted_.contains(path) || contains(path, "/..")) return;
    // It is packed now, and packed-refs goes back.
    const Entry* like = request_.current.find(scope_.git_dir + "/packed-refs");
    if (like == nullptr) return;
    Entry loose = *like;
    loose.path = path;
    loose.content = store_.add(value + "\n");
    want(loose);
  }

  void keep_current(const std::string& path) {
    if (const Entry* entry = request_.current.find(path)) {
      want(*entry);
    } else {
      wanted_.erase(path);
    }
  }

  // With the folders that lead to it.
  void want(const Entry& entry) {
    wanted_.insert_or_assign(entry.path, entry);
    if (entry.path == scope_.root || entry.path == request_.scope.git_dir) return;
    const std::string parent(parent_of(entry.path));
    if (const auto found = wanted_.find(parent); found != wanted_.end()) {
      // A file of the checkpoint's takes its place back, and the folder is set aside.
      if (found->second.is_folder() || !request_.scope.git_part(parent)) return;
    }
    const Entry* now = request_.current.find(parent);
    want(now != nullptr && now->is_folder()
             ? *now
             : Entry{parent, Kind::folder, "", 0755, entry.user, entry.group});
  }

  void note(std::string_view path, std::string_view what) {
    notes_.push_back(fmt::format("{} {}", scope_.shown(path), what));
  }

  const UndoRequest& request_;
  Scope scope_;  // With the git folders of the repository whose worktrees are being spared.
  BlobStore& store_;
  std::map<std::string, Entry, Order> wanted_;
  // From each other worktree's git folder to its top, if that is known.
  std::map<std::string, std::string> others_;
  std::vector<std::string> notes_;
};

}  // namespace

UndoPlan plan_undo(const UndoRequest& request, BlobStore& store) {
  return Planner(request, store).plan();
}

}  // namespace postern::checkpoint
