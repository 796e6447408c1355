#include "sandbox/native/git_private_config.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/inotify.h>

namespace postern::confine {
namespace {

// config.lock is created, opened, written and moved from there to config.
constexpr std::string_view one_write_by_git = "cowft";

GitConfig parsed(std::string_view text) { return parse_git_config(text).value_or(GitConfig()); }

bool has_other_links(const fs::path& file) {
  std::error_code absent;
  return fs::hard_link_count(file, absent) != 1;
}

// The kernel gives no read lease on a file that anybody has open for writing.
bool has_writers(const fs::path& file) {
  const Descriptor opened(open_without_links(file, O_RDONLY | O_NONBLOCK));
  return fcntl(opened.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

// Nothing if `text` holds no refused change. They may be the user's, so the whole text is kept.
std::optional<std::string> reverted(const fs::path& file, const std::string& text,
                                    const GitConfig& before, GuardScope& scope) {
  GitConfig changes = changes_between(before, parsed(text));
  GitConfig refused = take_refused_changes(changes, before, file, scope);
  if (refused.empty()) return std::nullopt;
  const fs::path kept = file.string() + ".refused";
  if (scope.is_writable(kept)) replace_file(kept, text);
  scope.warn(fmt::format(
      "{:.1000} changed in {} where the sandbox could write, and git on the host would obey that, "
      "so it was undone; if the change was yours, it is in {}",
      names_of(refused), file.string(), kept.filename().string()));
  for (auto& [key, values] : refused) values = values_of(before, key);
  return with_changes(text, refused);
}

// These are allowed, but change where the user's next push goes.
void warn_of_rerouting(const fs::path& file, const GitConfig& changes, const GitConfig& before,
                       GuardScope& scope) {
  for (const auto& [name, values] : changes) {
    const GitKey key(name);
    if (!key.subsection || !before.contains(name)) continue;
    if (key.section == "remote" && key.name == "url")
      scope.warn(
          fmt::format("the remote '{}' was removed from {}", *key.subsection, file.string()));
    if (key.section == "branch" && key.name == "remote" && !values.empty())
      scope.warn(fmt::format("the branch '{}' now pushes to the remote '{}', by {}",
                             *key.subsection, values.back(), file.string()));
  }
}

}  // namespace

PrivateGitConfig::PrivateGitConfig(fs::path file, const std::string& name, GuardScope& scope,
                                   Covers& covers)
    : file_(std::move(file)),
      copy_(scope.copies / name),
      scope_(scope),
      covers_(covers),
      accepted_(read_plain(file_).value_or("")),
      copied_(parsed(accepted_)),
      was_exposed_(has_other_links(file_)) {
  if (!replace_file(copy_, accepted_)) must(-1, "copy", file_);
  cover();
}

void PrivateGitConfig::cover() { covers_.link(file_, git_copies_folder / copy_.filename()); }

void PrivateGitConfig::observe(bool is_beside_file, std::string_view name, unsigned event) {
  const auto note = [&](unsigned events, char letter) {
    if ((event & events) != 0 && history_.size() <= one_write_by_git.size()) history_ += letter;
  };
  if (is_beside_file && name == "config.lock") {
    note(IN_CREATE, 'c');
    note(IN_OPEN, 'o');
    note(IN_CLOSE_WRITE, 'w');
    note(IN_MOVED_FROM, 'f');
    note(IN_MOVED_TO | IN_DELETE, '?');
  } else if (is_beside_file && name == "config") {
    note(IN_MOVED_TO, 't');
    note(IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MODIFY | IN_CLOSE_WRITE, '?');
  } else {
    // A new name could be a hard link to either.
    note(history_.empty() ? IN_Q_OVERFLOW : IN_Q_OVERFLOW | IN_CREATE, '?');
  }
}

void PrivateGitConfig::check(TreeWatch& watch) {
  if (!is_real_folder(file_.parent_path())) return;
  // The sandbox could make one of its own.
  if (is_real_folder(file_)) scope_.set_aside(file_);
  const bool is_replaced = !covers_.is_covered(file_);
  if (is_replaced) {
    was_exposed_ = true;
    if (!is_there(file_)) replace_file(file_, accepted_);
    cover();
  }
  const bool is_shared = is_replaced && (has_writers(file_) || has_other_links(file_));
  const auto text = read_plain(file_);
  watch.read_events();
  if (!covers_.is_covered(file_)) {
    history_ = is_replaced ? "?" : history_;
    return;
  }
  // While it is covered only the host can rename over it, so one rename alone is the host's.
  const bool is_hosts = is_replaced ? !is_shared && history_ == one_write_by_git : !was_exposed_;
  if (is_replaced || !history_.starts_with('c') || history_.find('?') != std::string::npos)
    history_.clear();
  if (text == accepted_) return;
  const std::string before =
      std::exchange(accepted_, is_hosts && text ? *text : without_refused_keys(text));
  if (const auto now = parse_git_config(accepted_))
    update_copy(changes_between(parsed(before), *now));
}

std::string PrivateGitConfig::without_refused_keys(const std::optional<std::string>& text) {
  if (text && parse_git_config(*text)) {
    const auto clean = reverted(file_, *text, parsed(accepted_), scope_);
    if (clean && !overwrite_file(file_, *clean)) must(-1, "repair", file_);
    return clean.value_or(*text);
  }
  covers_.remove(file_);
  scope_.set_aside(file_);
  if (!replace_file(file_, accepted_)) must(-1, "repair", file_);
  cover();
  return accepted_;
}

void PrivateGitConfig::update_copy(const GitConfig& changes) {
  const GitLock lock(copy_);
  const auto text = read_plain(copy_);
  if (!text || !parse_git_config(*text) || !replace_file(copy_, with_changes(*text, changes)))
    return;
  for (const auto& [key, values] : changes) copied_[key] = values;
  std::erase_if(copied_, [](const auto& entry) { return entry.second.empty(); });
}

void PrivateGitConfig::carry_back() {
  if (!is_there(file_)) return;
  const auto text = read_plain(copy_);
  const auto copy = text ? parse_git_config(*text) : std::nullopt;
  GitConfig changes = changes_between(copied_, copy.value_or(copied_));
  const bool needs_new_file = was_exposed_ && has_other_links(file_);
  if (changes.empty() && !needs_new_file) return;
  const GitLock lock(file_);
  const std::string hosts = read_plain(file_).value_or(accepted_);
  const auto before = parse_git_config(hosts);
  const GitConfig refused = take_refused_changes(changes, before.value_or(copied_), file_, scope_);
  if (!refused.empty()) {
    scope_.warn(fmt::format(
        "the sandbox changed {:.1000} in its copy of {}; git on the host would obey that, so it "
        "was not kept",
        names_of(refused), file_.string()));
  }
  if (!before || (changes.empty() && !needs_new_file)) return;
  warn_of_rerouting(file_, changes, *before, scope_);
  if (needs_new_file) covers_.remove(file_);
  // In place, which leaves the covers of other sandboxes where they are.
  if (!(needs_new_file ? replace_file : overwrite_file)(file_, with_changes(hosts, changes)))
    must(-1, "write", file_);
}

void disarm_git_config(const fs::path& file, const std::string& before, GuardScope& scope) {
  const auto text = read_plain(file);
  if (text == before || !is_there(file)) return;
  if (!text || !parse_git_config(*text)) return scope.set_aside(file);
  const auto clean = reverted(file, *text, parsed(before), scope);
  if (clean && !replace_file(file, *clean)) scope.set_aside(file);
}

}  // namespace postern::confine
