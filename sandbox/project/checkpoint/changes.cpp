#include "sandbox/project/checkpoint/changes.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/project/checkpoint/host_triggers.hpp"
#include "sandbox/project/checkpoint/refs.hpp"

namespace postern::checkpoint {
namespace {

std::vector<RefChange> compare_refs(const Checkpoint& before, const Checkpoint& after,
                                    const Scope& scope, BlobStore& store) {
  std::map<std::string, RefChange> all;
  for (auto& [name, value] : read_refs(before, scope, store)) all[name].before = std::move(value);
  for (auto& [name, value] : read_refs(after, scope, store)) all[name].after = std::move(value);
  const auto head = scope.worktree_dir + "/HEAD";
  all["HEAD"] = {"", first_line_of(before.find(head), store),
                 first_line_of(after.find(head), store)};
  std::vector<RefChange> changed;
  for (const auto& [name, ref] : all) {
    if (ref.before != ref.after) changed.push_back({name, ref.before, ref.after});
  }
  return changed;
}

std::size_t count_lost_objects(const std::vector<FileChange>& all, const Scope& scope) {
  std::size_t deleted = 0;
  std::size_t overwritten = 0;
  bool was_repacked = false;
  for (const auto& change : all) {
    const auto& path = change.either().path;
    if (!scope.is_object(path) || name_of(path).starts_with("tmp_")) continue;
    if (change.before == nullptr) {
      was_repacked |= path.ends_with(".pack");
    } else if (change.after == nullptr) {
      ++deleted;
    } else if (change.before->content != change.after->content) {
      ++overwritten;
    }
  }
  return overwritten + (was_repacked ? 0 : deleted);
}

// Its names are the places of the changes, so git never sees a workload's names.
std::string make_tree(const std::vector<FileChange>& files, const Entry* FileChange::* side,
                      const BlobStore& store) {
  std::string listing;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto is_left_out = [](const Entry* entry) { return entry && entry->is_left_out(); };
    if (is_left_out(files[i].before) || is_left_out(files[i].after)) continue;
    if (const Entry* entry = files[i].*side; entry != nullptr && entry->kind == Kind::file)
      listing += fmt::format("100644 blob {}\t{}\n", entry->content, i);
  }
  return std::string(cut(run_git(store.repository(), {"mktree"}, listing), '\n').first);
}

}  // namespace

std::string_view FileChange::verb() const {
  if (before == nullptr) return "added";
  return after == nullptr ? "deleted" : "modified";
}

std::vector<FileChange> differences(const Checkpoint& before, const Checkpoint& after) {
  std::vector<FileChange> all;
  auto old = before.entries.begin();
  auto fresh = after.entries.begin();
  while (old != before.entries.end() || fresh != after.entries.end()) {
    FileChange change{old == before.entries.end() ? nullptr : &*old,
                      fresh == after.entries.end() ? nullptr : &*fresh};
    if (change.before && change.after && old->path != fresh->path)
      (comes_before(old->path, fresh->path) ? change.after : change.before) = nullptr;
    if (change.before != nullptr) ++old;
    if (change.after != nullptr) ++fresh;
    if (!is_same(change.before, change.after)) all.push_back(change);
  }
  return all;
}

Changes compare(const Checkpoint& before, const Checkpoint& after, const Scope& scope,
                BlobStore& store) {
  const auto all = differences(before, after);
  if (all.empty()) return {};
  HostTriggers triggers(before, after, scope, store);
  Changes changes{.lost_objects = count_lost_objects(all, scope)};
  bool has_git_changed = false;
  for (std::size_t i = 0; i < all.size(); ++i) {
    FileChange change = all[i];
    const Entry& entry = change.either();
    has_git_changed |= is_within(entry.path, scope.git_dir);
    if (entry.is_folder() && (change.before == nullptr || change.after == nullptr) &&
        name_of(entry.path) != ".git" && i + 1 < all.size() &&
        is_within(all[i + 1].either().path, entry.path))
      continue;
    change.runs_on_host = triggers.are_touched_by(change);
    if (change.runs_on_host || !scope.git_part(entry.path)) changes.files.push_back(change);
  }
  if (has_git_changed) changes.refs = compare_refs(before, after, scope, store);
  return changes;
}

std::vector<std::string> hunks_of(const std::vector<FileChange>& files, const BlobStore& store) {
  std::vector<std::string> hunks(files.size());
  if (files.empty()) return hunks;
  const auto patch =
      run_git(store.repository(), {"-c", "core.bigFileThreshold=8m", "diff-tree", "-p",
                                   "--no-renames", make_tree(files, &FileChange::before, store),
                                   make_tree(files, &FileChange::after, store)});
  std::size_t index = 0;
  bool is_in_header = false;
  for (const auto line : split(patch, '\n')) {
    if (line.starts_with("diff --git ")) {
      index = parse_unsigned(name_of(line)).value_or(0);
      is_in_header = true;
    } else if (is_in_header && line.starts_with("Binary files ")) {
      hunks.at(index) = "Binary files differ\n";
    } else if (line.starts_with("@@") || (!is_in_header && !line.empty())) {
      is_in_header = false;
      hunks.at(index).append(line).push_back('\n');
    }
  }
  return hunks;
}

}  // namespace postern::checkpoint
