#include "sandbox/native/git_keys.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace postern::confine {
namespace {

// Each list has words between spaces: a key, with * for any subsection, or a whole section.
constexpr std::string_view inert_keys =
    " advice color column status index pack feature rerere checkout clean grep log i18n "
    "user.name user.email user.useconfigonly author committer "
    "core.repositoryformatversion core.logallrefupdates "
    "core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath "
    "core.whitespace core.abbrev core.commentchar core.compression core.longpaths "
    "core.sparsecheckout core.sparsecheckoutcone core.untrackedcache core.preloadindex "
    "core.commitgraph core.multipackindex core.sharedrepository extensions.worktreeconfig "
    "extensions.relativeworktrees init.defaultbranch "
    "branch.autosetupmerge branch.autosetuprebase branch.sort branch.*.merge branch.*.rebase "
    "branch.*.description branch.*.gh-merge-base branch.*.vscode-merge-base "
    "remote.*.fetch remote.*.tagopt remote.*.prune remote.*.gh-resolved remote.*.promisor "
    "remote.*.partialclonefilter submodule.active submodule.*.active submodule.*.branch "
    "submodule.*.ignore submodule.*.shallow "
    "pull.rebase pull.ff push.autosetupremote push.followtags fetch.prune merge.ff "
    "merge.conflictstyle merge.renamelimit rebase.autosquash rebase.autostash rebase.updaterefs "
    "diff.algorithm diff.renames diff.renamelimit diff.colormoved diff.context diff.noprefix "
    "commit.verbose commit.cleanup tag.sort gc.auto gc.autodetach maintenance.auto "
    "receive.denynonfastforwards lfs.repositoryformatversion lfs.*.access lfs.*.locksverify ";

// Whoever makes a repository chooses these. Changed later, they would break it.
constexpr std::string_view founding_keys =
    " core.bare extensions.objectformat extensions.refstorage extensions.partialclone "
    "core.filemode core.symlinks core.ignorecase remote.*.mirror ";

constexpr std::string_view shared_keys =
    " add advice alias am apply author blame branch checkout clean clone color column commit "
    "committer core diff difftool feature fetch filter format gc grep help i18n index init "
    "interactive log mailmap merge mergetool notes pack pager pretty pull push rebase rerere reset "
    "revert safe sequence stash status submodule tag transfer versionsort worktree user.name "
    "user.email user.useconfigonly remote.pushdefault protocol.version protocol.*.allow "
    "url.*.insteadof url.*.pushinsteadof http.postbuffer ";

// These need the user's keys, or what else only the host has.
constexpr std::string_view unshared_keys =
    " core.askpass core.sshcommand core.gitproxy core.fsmonitor init.templatedir commit.gpgsign "
    "tag.gpgsign tag.forcesignannotated push.gpgsign log.showsignature merge.verifysignatures "
    "push.pushoption format.headers ";

bool is_listed(std::string_view list, const GitKey& key) {
  const std::string section = " " + std::string(key.section);
  return contains(list, section + " ") ||
         contains(list, section + (key.subsection ? ".*." : ".") + std::string(key.name) + " ");
}

bool is_remote_name(std::string_view value) {
  return value == "." || (!value.empty() && is_alnum(value.front()) && is_alnum_or(value, "-_."));
}

fs::path real_path(const fs::path& path) {
  std::error_code unreachable;
  return fs::weakly_canonical(path, unreachable);
}

// Other schemes name a helper program. The sandbox's home, where hooks are not guarded, is in the
// state folder.
bool is_inert_url(std::string_view url, const fs::path& file, const GuardScope& scope) {
  if (url.empty() || url.starts_with('-') || url.starts_with('~') ||
      std::ranges::any_of(url, is_control))
    return false;
  const auto [scheme, rest] = cut(url, ':');
  if (scheme != url && !contains(scheme, "/") && scheme != "file") {
    if (!rest.starts_with("//")) return !rest.starts_with(':');
    return list_has("https,http,ssh,git", scheme) && !rest.starts_with("//-");
  }
  const fs::path path = scheme == "file" ? percent_decode(rest).value_or("") : std::string(url);
  return !is_within(real_path(file.parent_path().parent_path() / path), scope.state_dir);
}

bool is_allowed(const std::string& name, const std::vector<std::string>& values,
                const GitConfig& before, const fs::path& file, const GuardScope& scope) {
  const GitKey key(name);
  const auto all = [&](const auto& test) { return std::ranges::all_of(values, test); };
  if (is_listed(inert_keys, key)) return true;
  if (is_listed(founding_keys, key)) return !before.contains("core.repositoryformatversion");
  if (is_listed(" branch.*.remote ", key)) return all(is_remote_name);
  if (names_url_of_repository(name))
    return (values.empty() || !before.contains(name)) &&
           all([&](const auto& url) { return is_inert_url(url, file, scope); });
  if (is_listed(" push.default submodule.*.update ", key))
    return all([](const auto& word) {
      return list_has("simple,current,upstream,nothing,checkout,rebase,merge,none", word);
    });
  if (is_listed(" commit.gpgsign tag.gpgsign ", key))
    return !before.contains(name) && all([](const auto& word) { return word == "false"; });
  // A submodule's git folder names its work tree.
  return name == "core.worktree" && contains(file.native(), "/modules/") &&
         all([&](const auto& path) {
           return scope.is_writable(real_path(file.parent_path() / path));
         });
}

// An alias or a filter may have one written into it.
bool may_hold_credential(std::string_view text) {
  const std::string lower = lowercase(text);
  for (const char* mark :
       {"authorization", "bearer ", "token=", "token:", "token ",      "password", "passwd",
        "secret=",       "key=",    "key:",   "ghp_",   "gho_",        "ghs_",     "ghu_",
        "github_pat_",   "glpat-",  "xoxb-",  "xoxp-",  "hooks.slack", "--user "}) {
    if (contains(lower, mark)) return true;
  }
  if (contains(lower, "curl") && contains(lower, " -u")) return true;
  for (auto at = text.find("://"); at != std::string_view::npos; at = text.find("://", at + 1)) {
    if (contains(cut(text.substr(at + 3), '/').first, "@")) return true;
  }
  return false;
}

}  // namespace

GitConfig take_refused_changes(GitConfig& changes, const GitConfig& before, const fs::path& file,
                               const GuardScope& scope) {
  GitConfig refused;
  for (const auto& [key, values] : changes) {
    if (!is_allowed(key, values, before, file, scope)) refused[key] = values;
  }
  std::erase_if(changes, [&](const auto& change) { return refused.contains(change.first); });
  return refused;
}

bool is_routine_setting(std::string_view key, bool is_new_repository) {
  const GitKey parts(key);
  // These change what a push replaces, or where objects come from.
  const bool changes_transfers = is_listed(" remote.*.mirror extensions ", parts);
  return is_listed(inert_keys, parts) || is_listed(" branch.*.remote push.default ", parts) ||
         (is_listed(founding_keys, parts) && (is_new_repository || !changes_transfers));
}

bool names_url_of_repository(std::string_view key) {
  return is_listed(" remote.*.url submodule.*.url ", GitKey(key));
}

bool is_shared_setting(std::string_view name, std::string_view value) {
  const GitKey key(name);
  // The sandbox has no ssh key, and postern's credentials go over HTTPS.
  if (key.section == "url" && (!name.starts_with("url.https://") || contains(name, "?")))
    return false;
  return is_listed(shared_keys, key) && !is_listed(unshared_keys, key) &&
         !may_hold_credential(std::string(name) + "=") &&
         (!may_hold_credential(value) || (key.section == "url" && value.starts_with("ssh://git@")));
}

std::string names_of(const GitConfig& keys) {
  std::vector<std::string> names;
  for (const auto& [key, values] : keys) names.push_back(key);
  return join(names, ", ");
}

}  // namespace postern::confine
