#include "sandbox/native/toolchains.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/native/toolchain_layouts.hpp"

namespace postern::confine {
namespace {

std::vector<std::string_view> listed_in(std::string_view list) { return split(list, ' '); }

std::string variable(std::string_view name) {
  const char* value = secure_getenv(std::string(name).c_str());
  return value == nullptr ? "" : value;
}

bool is_there(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

// The distribution's own, which are large, and lead nowhere but to the system's folders.
bool is_system_folder(const fs::path& folder) {
  return folder == "/usr/bin" || folder == "/usr/sbin" || folder == "/bin" || folder == "/sbin";
}

// In a folder on PATH, a dot file or one that its owner keeps from others is no part of a program.
bool is_private(const fs::directory_entry& entry, bool is_folder_open) {
  std::error_code gone;
  const auto status = entry.status(gone);
  const auto has = [&](fs::perms bits) { return (status.permissions() & bits) != fs::perms::none; };
  if (fs::is_regular_file(status) && has(fs::perms::owner_exec)) return false;
  return entry.path().filename().native().starts_with('.') ||
         (is_folder_open && !has(fs::perms::group_read | fs::perms::others_read));
}

class Finder {
 public:
  Finder(const fs::path& home, const std::vector<fs::path>& untrusted)
      : home_(home), untrusted_(untrusted) {}

  Toolchains find() && {
    const std::string path = variable("PATH");
    for (const auto folder : split(path, ':')) add_path_folder(folder);
    for (const auto name : listed_in(layouts::installation_variables)) {
      if (pass_on(name)) add_path_folder(fs::path(variable(name)) / "bin");
    }
    for (const auto name : listed_in(layouts::version_variables)) pass_on(name);
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const auto name = cut(*entry, '=').first;
      if (name.starts_with("ASDF_") && name.ends_with("_VERSION")) pass_on(name);
    }
    for (const auto& manager : layouts::managers) add_manager(manager);
    if (const fs::path cargo = variable("CARGO_HOME"); cargo.is_absolute())
      found_.tokens = {cargo / "credentials", cargo / "credentials.toml"};
    drop_needless();
    return std::move(found_);
  }

 private:
  // What lies in a folder that is readable whole needs no mount of its own.
  void drop_needless() {
    for (const auto& token : left_out_) found_.readable.erase(token);
    const auto is_covered = [&](fs::path path) {
      while (path != "/" && !with_tokens_.contains(path)) {
        if (found_.readable.contains(path)) return true;
        path = path.parent_path();
      }
      return false;
    };
    std::erase_if(found_.partial, is_covered);
    std::erase_if(found_.readable,
                  [&](const auto& path) { return is_covered(path.parent_path()); });
  }

  bool pass_on(std::string_view name) {
    std::string value = variable(name);
    if (value.empty()) return false;
    found_.variables.push_back({std::string(name), std::move(value)});
    return true;
  }

  // Where it really lies. The links on the way are kept.
  std::optional<fs::path> follow(const fs::path& path) {
    const auto real = path.is_absolute() ? resolve(path) : std::nullopt;
    if (!real || link_out_of(untrusted_, *real)) return std::nullopt;
    found_.links.insert(real->links.begin(), real->links.end());
    return real->path;
  }

  bool holds_home(const fs::path& folder) const { return is_within(home_, folder); }

  // All of it but `tokens`. A link is kept, and not followed.
  void add_without(const fs::path& path, const std::vector<fs::path>& tokens) {
    if (std::ranges::count(tokens, path) > 0) return;
    std::error_code is_no_link;
    if (const auto target = fs::read_symlink(path, is_no_link); !is_no_link) {
      found_.links.emplace(path, target);
    } else if (std::ranges::none_of(tokens, [&](auto& one) { return is_within(one, path); })) {
      if (!with_tokens_.contains(path)) found_.readable.insert(path);
    } else {
      with_tokens_.insert(path);
      found_.readable.erase(path);
      found_.partial.insert(path);
      for (const auto& entry : entries_of(path)) add_without(entry, tokens);
    }
  }

  static std::vector<fs::path> tokens_in(const fs::path& folder) {
    std::vector<fs::path> tokens;
    for (const auto& entry : entries_of(folder)) {
      if (is_token_name(entry.path().filename().native()) && !is_program(entry))
        tokens.push_back(entry);
    }
    for (const auto name : listed_in(layouts::nested_tokens)) {
      if (is_there(folder / name)) tokens.push_back(folder / name);
    }
    return tokens;
  }

  void add_parts(const fs::path& root, std::string_view parts) {
    found_.partial.insert(root);
    const auto roots_tokens = tokens_in(root);
    for (const auto pattern : listed_in(parts)) {
      for (const auto& part : matching(root, pattern)) {
        const auto parent = follow(part.parent_path());
        if (!parent || !is_within(*parent, root)) continue;
        for (auto folder = *parent; folder != root; folder = folder.parent_path())
          found_.partial.insert(folder);
        auto tokens = tokens_in(*parent / part.filename());
        tokens.insert(tokens.end(), roots_tokens.begin(), roots_tokens.end());
        add_without(*parent / part.filename(), tokens);
        // As `rustup toolchain link` makes, or `jenv add`.
        if (std::error_code gone; pattern.ends_with("/*") && fs::is_symlink(part, gone)) {
          if (const auto bin = follow(part / "bin")) add_prefix_of(*bin);
        }
      }
    }
  }

  void add_prefix_of(const fs::path& bin) {
    const fs::path prefix = bin.parent_path();
    const bool is_bin =
        bin.filename() == "bin" || bin.filename() == "sbin" || bin.filename() == "condabin";
    if (!is_bin || holds_home(prefix) || prefix == "/usr" || !prefixes_.insert(prefix).second)
      return;
    add_parts(prefix, layouts::usual_parts);
    if (prefix == home_ / ".local") {
      add_python_user_site(prefix);
      return;  // Its `share` has the data of all programs, keyrings too.
    }
    add_parts(prefix, "share");
    for (const auto& layout : layouts::prefixes) {
      if (!is_there(prefix / layout.marker)) continue;
      add_parts(prefix, layout.parts);
      if (!layout.variable.empty())
        found_.variables.push_back({std::string(layout.variable), prefix.native() + ":"});
    }
    // A virtual environment's interpreter is a link out of it.
    if (is_there(prefix / "pyvenv.cfg")) add_program(bin / "python");
  }

  // What `pip install --user` has put there is found, and the sandbox can still install its own.
  void add_python_user_site(const fs::path& prefix) {
    for (const auto& site : matching(prefix, "lib/python*/site-packages"))
      found_.home_files[site.lexically_relative(home_) / "postern-host.pth"] = site.native() + "\n";
  }

  void add_program(const fs::path& program) {
    if (!is_program(program)) return;
    for (const fs::path& one : with_interpreters(program, untrusted_)) {
      const auto real = programs_.insert(one).second ? follow(one) : std::nullopt;
      if (!real || is_system_folder(real->parent_path())) continue;
      if (std::ranges::count(path_folders_, real->parent_path()) == 0)
        found_.readable.insert(*real);
      if (const auto packages = node_modules_around(*real)) {
        if (prefixes_.insert(*packages).second) add_without(*packages, tokens_in(*packages));
      } else {
        add_prefix_of(real->parent_path());
      }
    }
  }

  void add_path_folder(const fs::path& listed) {
    const auto folder = follow(listed);
    if (!folder || is_system_folder(*folder) || std::ranges::count(path_folders_, *folder) > 0)
      return;
    const auto entries = entries_of(*folder);
    // Of a folder that has more than programs in it, only those.
    if (!holds_home(*folder) && *folder != "/tmp" && *folder != home_ / "Downloads") {
      path_folders_.push_back(*folder);
      std::error_code gone;
      const bool is_open =
          (fs::status(*folder, gone).permissions() & fs::perms::others_read) != fs::perms::none;
      auto tokens = tokens_in(*folder);
      std::ranges::copy_if(entries, std::back_inserter(tokens),
                           [&](const auto& entry) { return is_private(entry, is_open); });
      add_without(*folder, tokens);
      left_out_.insert(tokens.begin(), tokens.end());
      add_prefix_of(*folder);
    }
    for (const auto& entry : entries) add_program(entry);
  }

  void add_manager(const layouts::Manager& manager) {
    fs::path named = variable(manager.variable);
    constexpr std::string_view data = ".local/share/";
    if (const fs::path moved = variable("XDG_DATA_HOME");
        named.empty() && moved.is_absolute() && manager.root.starts_with(data))
      named = moved / manager.root.substr(data.size());
    if (named.empty()) named = home_ / manager.root;
    const auto root = is_there(named) ? follow(named) : std::nullopt;
    if (!root || holds_home(*root)) return;
    if (std::ranges::none_of(path_folders_, [&](auto& one) { return is_within(one, *root); }) &&
        !find_program(std::string(manager.program)))
      return;
    add_parts(*root, manager.parts);
    for (const auto name : listed_in(manager.empty_folders)) {
      if (!name.empty()) found_.partial.insert(*root / name);
    }
    if (!manager.variable.empty())
      found_.variables.push_back({std::string(manager.variable), named});
    if (manager.home_file.empty()) return;
    const auto choice = follow(home_ / manager.home_file);
    if (const auto text = choice ? read_whole(*choice) : std::nullopt)
      found_.home_files[manager.home_file] = *text;
  }

  const fs::path& home_;
  const std::vector<fs::path>& untrusted_;
  Toolchains found_;
  std::vector<fs::path> path_folders_;
  std::set<fs::path> prefixes_;
  std::set<fs::path> programs_;
  std::set<fs::path> left_out_;
  std::set<fs::path> with_tokens_;  // A folder may be reached twice, by stricter rules or not.
};

}  // namespace

Toolchains find_toolchains(const fs::path& home, const std::vector<fs::path>& untrusted) {
  return Finder(home, untrusted).find();
}

bool is_token_name(std::string_view name) {
  static const auto names = listed_in(layouts::token_names);
  return name.starts_with(".env.") || std::ranges::count(names, name) > 0;
}

}  // namespace postern::confine
