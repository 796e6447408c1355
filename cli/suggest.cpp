#include <set>

#include <fmt/core.h>

#include "advisor/suggest/suggestion.hpp"
#include "base/text.hpp"
#include "cli/audit_source.hpp"
#include "cli/reload.hpp"
#include "cli/sandbox_name.hpp"
#include "config/edited_file.hpp"
#include "config/read_credentials.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

// What a suggestion adds to.
struct Basis {
  std::optional<EditedFile> config;
  std::shared_ptr<const Snapshot> snapshot;  // Of that configuration.
  std::optional<EditedFile> target;          // The policy file that gets the additions.
  std::vector<PolicyText> texts;             // All of the policy, with the target last.
};

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing);
}

// The project, also where --name is of one of its sandboxes.
std::optional<ProjectScope> scope_of(const Arguments& arguments, const AuditSource& source) {
  if (!arguments.has("--name") || !arguments.has("--apply")) return source.scope();
  Arguments unnamed = arguments;
  unnamed.flags.erase("--name");
  const auto scope = project_scope(unnamed, Wanted::running_sandbox);
  const auto is_named = [&](const IndexedRun& run) {
    return is_same_file(run.control_dir(), control_dir_of(arguments));
  };
  return scope && std::ranges::any_of(scope->running(), is_named) ? scope : std::nullopt;
}

// With the file that --policy names last, or else the project's own.
std::vector<fs::path> files_to_extend(const Arguments& arguments, const Snapshot* snapshot,
                                      const std::optional<ProjectScope>& scope) {
  const auto named = arguments.one("--policy");
  std::vector<fs::path> files;
  if (snapshot != nullptr && (named || scope || arguments.has("--apply"))) {
    const bool is_ambiguous = snapshot->workloads.size() > 1 && !arguments.has("--workload");
    const auto& top_level = snapshot->settings.policy;
    Diagnostics told_already;
    if (!named || !is_ambiguous)
      files = policy_files(chosen_workload(*snapshot, arguments).policy_files.value_or(top_level),
                           told_already);
  }
  const fs::path wanted = named ? fs::path(*named) : scope ? scope->project.policy_file() : "";
  const bool is_among =
      std::erase_if(files, [&](const auto& file) { return is_same_file(file, wanted); }) > 0;
  if (named && !is_among) files.clear();
  if (named || is_among) files.push_back(wanted);
  return files;
}

// Nothing after an error, which it prints.
std::optional<Basis> load_basis(const Arguments& arguments,
                                const std::optional<ProjectScope>& scope) {
  Flags flags = arguments.flags;
  flags.erase("--policy");
  if (scope) flags = with_project_files(flags);
  Basis basis;
  if (const auto config = Arguments{flags}.one("--config")) {
    Diagnostics diagnostics;
    if (arguments.has("--apply")) basis.config.emplace(*config);
    basis.snapshot = load_snapshot(flags, diagnostics);
    if (!basis.snapshot && (arguments.has("--apply") || (scope && !arguments.has("--policy")))) {
      print_diagnostics(diagnostics, flags);
      return std::nullopt;
    }
  }
  for (const fs::path& file : files_to_extend(arguments, basis.snapshot.get(), scope))
    basis.texts.push_back({file, basis.target.emplace(file).text()});
  if (basis.texts.empty()) basis.texts = {{"policy", "version: 1\n"}};
  return basis;
}

// The loader checks this only with the configuration at hand.
void require_valid_bindings(const Basis& basis, const Arguments& arguments,
                            const std::string& text) {
  if (!basis.snapshot || (basis.snapshot->workloads.size() > 1 && !arguments.has("--workload")))
    return;
  auto texts = basis.texts;
  texts.back().text = text;
  Diagnostics diagnostics;
  Workload workload = chosen_workload(*basis.snapshot, arguments);
  workload.policy = parse_policy(texts, diagnostics);
  if (workload.policy) check_bindings(workload, diagnostics);
  if (diagnostics.errors() == 0) return;
  print_diagnostics(diagnostics);
  throw std::runtime_error("nothing was written, since the new policy would not load");
}

// Lines are only added or made longer, so those that the old text lacks are the whole change.
void write_and_show(const EditedFile& file, const std::string& text) {
  file.replace(text);
  fmt::print("wrote {}:\n", printable(file.path().native()));
  const auto old = split(file.text(), '\n');
  auto next = old.begin();
  const auto lines = split(text, '\n');
  const std::multiset<std::string_view> kept(lines.begin(), lines.end());
  for (const auto line : lines) {
    while (next != old.end() && !kept.contains(*next)) ++next;
    if (next != old.end() && *next == line) {
      ++next;
    } else if (!line.empty()) {
      fmt::print("+ {}\n", printable(cut(line, '\r').first));
    }
  }
}

int write_files(const Arguments& arguments, const Basis& basis, const Suggestion& made,
                const std::optional<ProjectScope>& scope) {
  std::vector<std::pair<const EditedFile*, std::string>> writes;
  if (made.policy != basis.target->text()) {
    require_valid_bindings(basis, arguments, made.policy);
    writes.emplace_back(&*basis.target, made.policy);
  }
  try {
    if (!made.model_callers.empty())
      writes.emplace_back(&*basis.config,
                          with_model_callers(basis.config->text(), made.model_callers));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("nothing was written: add {} to inference.binaries in {} by hand, since {}",
                    join(made.model_callers, ", "), basis.config->path().string(), error.what()));
  }
  for (const auto& [file, text] : writes) file->require_replaceable();
  for (const auto& [file, text] : writes) write_and_show(*file, text);
  if (writes.empty()) return exit_yes;

  const auto running = scope ? scope->running() : std::vector<IndexedRun>();
  if (!running.empty()) return reload_sandboxes(running) ? exit_yes : exit_no;
  std::puts(scope ? "It is in force from the next `postern run`."
                  : "To put it in force, run `postern reload` with the --config, --state-dir or "
                    "--name of what is running.");
  return exit_yes;
}

int run_suggest(const Arguments& arguments) {
  const AuditSource source(arguments);
  const auto scope = scope_of(arguments, source);
  const auto basis = load_basis(arguments, scope);
  if (!basis) return exit_usage;
  if (arguments.has("--apply") && !basis->target) {
    throw std::runtime_error(
        "--apply needs a policy to write: give --policy or --config, or run `postern init` here");
  }
  Diagnostics diagnostics;
  const auto policy = parse_policy(basis->texts, diagnostics);
  if (!policy) {
    print_diagnostics(diagnostics);
    return exit_usage;
  }

  const bool has_inference = basis->snapshot && basis->snapshot->settings.inference;
  const Suggestion made = suggest_for(
      basis->texts, *policy, has_inference ? &*basis->snapshot->settings.inference : nullptr,
      [&](const OnRecord& on_record) { source.read(on_record); });
  for (const auto& note : made.notes) fmt::print(stderr, "left out: {}\n", note);
  if (made.policy == basis->texts.back().text && made.model_callers.empty())
    fmt::print(stderr, "there is nothing to add\n");
  if (arguments.has("--apply")) return write_files(arguments, *basis, made, scope);

  fmt::print("{}", made.policy);
  for (const auto& caller : made.model_callers) {
    fmt::print(stderr, "add {} to inference.binaries in {}; --apply does so\n", caller,
               printable(basis->snapshot->flags.at("--config").back()));
  }
  return exit_yes;
}

}  // namespace

Command suggest_command() {
  auto options = audit_source_options();
  options.push_back(
      {"--policy", "FILE", "The policy to add to, whose text is kept [the project's]"});
  options.push_back({"--apply", "", "Write the files, and reload the project's sandboxes"});
  return {"suggest", "Print the narrowest policy that allows what was refused or audited",
          "postern suggest --apply", std::move(options), run_suggest};
}

}  // namespace postern
