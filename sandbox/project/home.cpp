#include "sandbox/project/home.hpp"

#include <algorithm>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "config/load_recipe.hpp"
#include "config/sandbox.hpp"
#include "sandbox/native/view.hpp"
#include "sandbox/project/agents.hpp"
#include "sandbox/project/home_folder.hpp"
#include "sandbox/project/note.hpp"
#include "sandbox/project/settings_file.hpp"
#include "sandbox/project/setup.hpp"
#include "sandbox/project/user_files.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;
using Format = HomeFile::Format;

constexpr int home_record_version = 1;
constexpr std::string_view block_start = "<!-- postern writes this part anew at each run. -->\n";
constexpr std::string_view block_end = "<!-- End of postern's part. -->\n";

// What the last run took from the user's files, so that what they have since removed can go too.
// It lies beside the home, out of the sandbox's reach.
fs::path record_file(const fs::path& home) { return home.parent_path() / "seeded.json"; }

json::object read_record(const fs::path& home) {
  try {
    auto record = parse_settings(read_whole(record_file(home)).value_or(""), Format::json);
    if (record["version"] == home_record_version && record["taken"].is_object())
      return record["taken"].get_object();
  } catch (const std::runtime_error&) {
    // Without it, the home only keeps some settings for longer.
  }
  return {};
}

std::vector<fs::path> writable_paths(const Project& project, const Snapshot& snapshot) {
  std::vector<fs::path> paths{project.folder};
  const auto add = [&](const fs::path& path) {
    const auto found = confine::resolve(path);
    if (found && !confine::is_within(found->path, project.folder)) paths.push_back(found->path);
  };
  add(fs::current_path());
  std::ranges::for_each(snapshot.workloads.front().policy->confinement().read_write, add);
  std::ranges::for_each(sandbox_settings(snapshot.settings).write, add);
  return paths;
}

class Seeder {
 public:
  Seeder(const fs::path& home, const Snapshot& snapshot, const std::vector<fs::path>& writable)
      : home_(home),
        user_(snapshot.settings, writable),
        note_(note_for_agent(snapshot, writable)),
        earlier_(read_record(home)) {}

  void seed(const HomeFile& file, const Variables& variables) {
    const std::string defaults = expand_lines(file.defaults, variables);
    const std::string set = expand_lines(file.set, variables);
    or_warn(file, "is not up to date", [&] {
      if (const auto stale = expand(file.remove_if_holds, variables).value_or("");
          !stale.empty() && contains(home_.read(file.path).value_or(""), stale))
        home_.remove(file.path);
      if (file.format != Format::text) return seed_settings(file, defaults, set);
      std::map<std::string, UserFiles::File> copies;
      or_warn(file, "lacks your own", [&] { copies = user_.texts(file); });
      if (!set.empty()) copies[file.path] = {set};
      if (file.has_note) return seed_instructions(file.path, copies[file.path].content);
      seed_copies(file.path, copies);
      if (copies.empty() && !defaults.empty() && !home_.read(file.path))
        home_.write(file.path, defaults);
    });
  }

  json::object taken;
  std::vector<std::string> warnings;

 private:
  template <class Action>
  void or_warn(const HomeFile& file, std::string_view outcome, const Action& action) {
    try {
      action();
    } catch (const std::runtime_error& error) {
      warnings.push_back(
          fmt::format("the sandbox's ~/{} {}: {}", file.path, outcome, error.what()));
    }
  }

  void seed_settings(const HomeFile& file, const std::string& defaults, const std::string& set) {
    json::object present;
    try {
      present = parse_settings(home_.read(file.path).value_or(""), file.format);
    } catch (const std::runtime_error&) {
      // The agent could not read it either.
    }
    json::object own;
    or_warn(file, "lacks your own", [&] { own = user_.settings(file, confine::private_home); });
    overlay(own, parse_settings(set, file.format));
    json::object kept = present;
    if (const auto* earlier = earlier_[file.path].if_object()) subtract(kept, *earlier);
    json::object settings = parse_settings(defaults, file.format);
    overlay(settings, kept);
    overlay(settings, own);
    if (settings != present) home_.write(file.path, write_settings(settings, file.format));
    taken[file.path] = std::move(own);
  }

  // What the agent has added to the file stays, below postern's part.
  void seed_instructions(const std::string& path, const std::string& users) {
    std::string rest = home_.read(path).value_or("");
    const auto start = rest.find(block_start);
    if (const auto end = rest.rfind(block_end); end != std::string::npos && start < end)
      rest.erase(start, end + block_end.size() - start);
    home_.write(path, fmt::format("{}{}{}{}{}{}", block_start, without_byte_order_mark(users),
                                  users.empty() ? "" : "\n\n", note_, block_end, rest));
  }

  void seed_copies(const std::string& path, const std::map<std::string, UserFiles::File>& copies) {
    if (const auto* earlier = earlier_[path].if_object()) {
      for (const auto& member : *earlier) {
        if (const std::string name = member.key(); !copies.contains(name)) home_.remove(name);
      }
    }
    auto& names = taken[path].emplace_object();
    for (const auto& [name, file] : copies) {
      home_.write(name, file.content, file.is_program);
      if (is_utf8(name)) names[name] = true;
    }
  }

  HomeFolder home_;
  UserFiles user_;
  std::string note_;
  json::object earlier_;
};

}  // namespace

std::vector<std::string> seed_home(const Project& project, const Snapshot& snapshot,
                                   const Variables& logins) {
  const fs::path home = project.open_home(snapshot.settings.state_dir);
  Seeder seeder(home, snapshot, writable_paths(project, snapshot));
  for (auto& [name, variables] : applied_recipes(project)) {
    const Recipe* recipe = find_recipe(name);
    if (recipe == nullptr) continue;
    variables.insert(logins.begin(), logins.end());
    define(variables, "folder", fs::current_path().native());
    for (const auto& key : recipe->keys) {
      variables[(has_variable(key) ? "if_set." : "if_unset.") + key] = "";
    }
    for (const HomeFile& file : recipe->home) seeder.seed(file, variables);
  }
  const std::string record =
      write_settings({{"version", home_record_version}, {"taken", seeder.taken}}, Format::json);
  if (read_whole(record_file(home)) != record)
    write_atomically(record_file(home), record, fs::perms(0600));
  return std::move(seeder.warnings);
}

bool has_been_run(const fs::path& home) { return fs::exists(record_file(home)); }

}  // namespace postern
