#include "sandbox/native/own_files.hpp"

#include <fmt/core.h>

#include "sandbox/native/installation.hpp"
#include "sandbox/native/mounts.hpp"

namespace postern::confine {
namespace {

fs::path write_own(const fs::path& name, std::string_view text) {
  fs::path path = staged(own_folder) / name;
  make_folders_without_links(path.parent_path());
  write_new_file(path, text, 0644);
  return path;
}

// The `cacerts` of each JDK that the sandbox can read and not change.
std::set<fs::path> java_trust_stores(const View& view) {
  std::vector<fs::path> homes = matching("/usr/lib/jvm", "*");
  std::ranges::move(matching("/opt", "*"), std::back_inserter(homes));
  if (const char* chosen = secure_getenv("JAVA_HOME")) homes.emplace_back(chosen);
  if (const auto java = find_program("java")) homes.push_back(*java / "../..");
  for (const auto& [path, place] : view.places) {
    if (place.access == GrantedPath::Access::read)
      homes.push_back(path.filename() == "lib" ? path.parent_path() : path);
  }
  std::set<fs::path> stores;
  for (const auto& home : homes) {
    for (const char* name :
         {"lib/security/cacerts", "jre/lib/security/cacerts", "lib/jvm/lib/security/cacerts"}) {
      const auto found = resolve(home / name);
      if (found && view.shows_host(found->path, GrantedPath::Access::read) &&
          !view.shows_host(found->path, GrantedPath::Access::write))
        stores.insert(found->path);
    }
  }
  return stores;
}

void add_trust(const Plan& plan, const TrustFiles& trust) {
  for (const auto& [name, text] : trust.own) write_own(name, text);
  if (const auto roots = resolve(plan.system_roots))
    put_in_place_of(roots->path, staged(own_folder) / trust_file::bundle);
  for (const auto& store : java_trust_stores(plan.view))
    put_in_place_of(store, staged(own_folder) / java_keystore);
  // The command may be another user.
  for (const auto& [name, text] : trust.nss)
    write_new_file(staged(plan.nss_database) / name, text, 0666);
}

}  // namespace

void add_own_files(const Plan& plan, const TrustFiles& trust) {
  add_trust(plan, trust);
  for (const auto& [name, content] : plan.own_files) write_own(name, content);
  for (std::size_t index = 0; const auto& [path, text] : plan.system_files) {
    // A link is covered itself, since it may lead into /run, or nowhere.
    if (const auto folder = resolve(path.parent_path()))
      put_in_place_of(folder->path / path.filename(),
                      write_own(fmt::format("etc/{}", index++), text));
  }
}

}  // namespace postern::confine
