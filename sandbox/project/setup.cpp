#include "sandbox/project/setup.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <re2/re2.h>
#include <sys/file.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "config/field.hpp"
#include "config/load_recipe.hpp"
#include "sandbox/native/system.hpp"
#include "sandbox/project/merge.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr int record_version = 1;

constexpr std::string_view policy_head = R"(# What `postern run` allows in {}. All else is refused.
# A binary's grants also hold for the programs that it starts.
version: 1

# With no filesystem_policy, the command reads the system's folders, and writes the working folder,
# a private /tmp and a private home.
# containment: sealed
# process: {{allow_exec: [/usr/bin, /usr/lib]}}

network_policies:
)";

constexpr std::string_view config_head = R"(policy: policy.yaml

# The sandbox gets a placeholder under each name, and never the secret.
credentials:
)";

struct Record {
  std::vector<AppliedRecipe> recipes;
  std::set<std::string> offered_policy;
  std::set<std::string> offered_config;
};

fs::path record_file(const Project& project) {
  return project.config_file().replace_filename("init.json");
}

void throw_first_error(const Diagnostics& diagnostics) {
  for (const Diagnostic& one : diagnostics.sorted()) {
    if (one.severity == Diagnostic::Severity::error) throw std::runtime_error(one.text());
  }
}

Record read_record(const Project& project) {
  Record record;
  if (!fs::exists(record_file(project))) return record;
  Diagnostics diagnostics;
  if (const auto document = read_yaml_file(record_file(project), diagnostics)) {
    const Field root(*document, diagnostics);
    if (root["version"].text() != std::to_string(record_version))
      root.error("it is damaged, or of another version; remove it and run `postern init` again");
    for (const auto& member : root["recipes"].members()) {
      auto& recipe = record.recipes.emplace_back(AppliedRecipe{std::string(member.key())});
      for (const auto& one : member.members())
        recipe.variables.emplace(one.key(), one.text().value_or(""));
    }
    for (const auto& item : root["policy"].items())
      record.offered_policy.insert(item.text().value_or(""));
    for (const auto& item : root["config"].items())
      record.offered_config.insert(item.text().value_or(""));
  }
  throw_first_error(diagnostics);
  return record;
}

std::string text_of(const Record& record) {
  std::vector<std::string> recipes;
  for (const auto& [name, variables] : record.recipes) {
    std::vector<std::string> members;
    for (const auto& [key, value] : variables)
      members.push_back(json_string(key) + ": " + json_string(value));
    recipes.push_back(json_string(name) + ": {" + join(members, ", ") + "}");
  }
  const auto listed = [](const auto& paths) { return list_of({paths.begin(), paths.end()}); };
  return fmt::format(
      "{{\"version\": {},\n\"recipes\": {{{}}},\n\"policy\": {},\n\"config\": {}}}\n",
      record_version, join(recipes, ",\n"), listed(record.offered_policy),
      listed(record.offered_config));
}

// The file's new content, or nothing if it needs no change.
std::optional<std::string> merged(const fs::path& file, std::string head,
                                  const std::vector<std::string>& fragments,
                                  std::set<std::string>& offered) {
  std::optional<std::string> before;
  if (fs::exists(file)) {
    Diagnostics diagnostics;
    before = read_text_file(file, YamlDocument::max_file_bytes, diagnostics);
    if (before) parse_yaml(*before, source_named(file), diagnostics);
    throw_first_error(diagnostics);
  } else {
    offered.clear();
  }
  std::string text = before.value_or(std::move(head));
  try {
    for (const auto& fragment : fragments) text = merge_yaml(text, fragment, offered);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("nothing was changed: cannot add to {}: {}", file.string(), error.what()));
  }
  return text == before ? std::nullopt : std::optional(text);
}

// Agents share credentials and routes. A new one needs its own, even those that the user has taken
// from another.
void offer_routes_again(Record& record, const Draft& draft) {
  static const RE2 shared("/credentials(/[^/]+)?|/inference(/(hosts|routes)(/[^/]+)?)?");
  const auto is_new_agent = [&](const AppliedRecipe& recipe) {
    return find_recipe(recipe.name)->kind == Recipe::Kind::agent &&
           std::ranges::count(record.recipes, recipe.name, &AppliedRecipe::name) == 0;
  };
  if (std::ranges::any_of(draft.recipes, is_new_agent))
    std::erase_if(record.offered_config,
                  [](const auto& path) { return RE2::FullMatch(path, shared); });
}

// A link stays a link, and a file keeps its mode.
void replace(const fs::path& file, std::string_view text) {
  write_atomically(fs::weakly_canonical(file), text,
                   fs::exists(file) ? fs::status(file).permissions() : fs::perms(0644));
}

}  // namespace

std::vector<AppliedRecipe> applied_recipes(const Project& project) {
  return read_record(project).recipes;
}

bool write_setup(const Project& project, const Draft& draft) {
  const fs::path folder = project.config_file().parent_path();
  make_private_folder(folder);
  const Descriptor lock =
      confine::must_open(open(folder.c_str(), O_RDONLY | O_CLOEXEC), "open", folder);
  confine::must(flock(lock.get(), LOCK_EX), "lock", folder);

  Record record = read_record(project);
  offer_routes_again(record, draft);
  const auto policy =
      merged(project.policy_file(), fmt::format(policy_head, json_string(project.folder.native())),
             draft.policy, record.offered_policy);
  const auto config =
      merged(project.config_file(), std::string(config_head), draft.config, record.offered_config);
  for (const AppliedRecipe& recipe : draft.recipes) {
    std::erase_if(record.recipes, [&](const auto& old) { return old.name == recipe.name; });
    record.recipes.push_back(recipe);
  }
  if (policy) replace(project.policy_file(), *policy);
  if (config) replace(project.config_file(), *config);
  replace(record_file(project), text_of(record));
  return policy || config;
}

}  // namespace postern
