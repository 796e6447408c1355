#include "sandbox/native/view.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include <fmt/core.h>

#include "sandbox/native/installation.hpp"

namespace postern::confine {
namespace {

using Kind = GrantedPath::Kind;
using Access = GrantedPath::Access;

constexpr std::array system_folders{"/usr",   "/bin", "/sbin", "/lib", "/lib32",
                                    "/lib64", "/etc", "/opt",  "/sys", "/nix/store"};
// What OpenShell adds to a filesystem_policy, beside /proc, /tmp and devices, which all have.
constexpr std::array baseline_folders{"/usr", "/lib", "/lib64", "/etc", "/app", "/var/log"};
constexpr std::array scratch_folders{"/tmp", "/dev/shm"};
constexpr std::array library_folders{"/usr/lib", "/usr/lib64", "/usr/local/lib", "/lib", "/lib64"};
constexpr std::array loaders{"/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1",
                             "/lib/ld-musl-x86_64.so.1", "/lib/ld-musl-aarch64.so.1"};
constexpr std::array devices{"/dev/null",   "/dev/zero",    "/dev/full",
                             "/dev/random", "/dev/urandom", "/dev/tty"};

// The sandbox has its own of these.
bool is_replaced(const fs::path& path) {
  return path == "/dev" || path == "/run" ||
         is_within_any(path, {"/proc", "/dev/pts", "/dev/ptmx", "/dev/fd", "/dev/stdin",
                              "/dev/stdout", "/dev/stderr", own_folder});
}

bool is_device(const fs::path& path) {
  return is_within(path, "/dev") &&
         !is_within_any(path, {"/dev/shm", "/dev/mqueue", "/dev/hugepages"});
}

std::set<fs::path> bound_sockets() {
  std::ifstream table("/proc/net/unix");
  if (!table) throw std::runtime_error("cannot read /proc/net/unix, to hide the host's sockets");
  std::set<fs::path> sockets;
  for (std::string line; std::getline(table, line);) {
    if (const auto at = line.find(" /"); at != std::string::npos)
      sockets.emplace(line.substr(at + 1));
  }
  return sockets;
}

class Planner {
 public:
  explicit Planner(const ViewRequest& request) : request_(request) {}

  // Each step may overrule those before it.
  View plan() && {
    view_.working_folder = request_.working_folder;
    view_.places["/"] = request_.is_sealed ? GrantedPath{Kind::empty, Access::list} : GrantedPath{};
    if (!request_.has_image) offer_system();
    grant_named_paths();
    add_own_places();
    add_toolchains();
    for (const auto& path : installation_) {
      if (!request_.toolchains.partial.contains(path)) offer(path);
    }
    limit_programs();
    for (const auto& path : request_.unchangeable) overrule(path, {Kind::host, Access::read});
    for (const auto& path : request_.secret) overrule(path, {Kind::hidden});
    hide_sockets();
    mark_code();
    keep_needed_links();
    return std::move(view_);
  }

 private:
  const std::pair<const fs::path, GrantedPath>& place_of(const fs::path& path) const {
    return view_.place_of(path);
  }
  bool shows_host(const fs::path& path, Access least = Access::none) const {
    return view_.shows_host(path, least);
  }

  void add(const Resolved& found, Access access) {
    if (is_replaced(found.path)) return;
    view_.links.insert(found.links.begin(), found.links.end());
    view_.places[found.path] = {is_device(found.path) ? Kind::device : Kind::host, access};
  }

  // Makes it readable if it exists, and takes no right away.
  void offer(const fs::path& path) {
    const auto found = resolve(path);
    if (!found) return;
    view_.links.insert(found->links.begin(), found->links.end());
    if (!shows_host(found->path, Access::read)) add(*found, Access::read);
  }

  void offer_system() {
    if (request_.has_system) {
      for (const char* folder : system_folders) offer(folder);
    } else {
      for (const char* folder : baseline_folders) offer(folder);
    }
  }

  std::vector<Resolved> existing(const std::vector<fs::path>& paths) {
    std::vector<Resolved> all;
    for (const auto& path : paths) {
      if (is_replaced(path.lexically_normal())) continue;
      if (auto found = resolve(path)) {
        all.push_back(std::move(*found));
      } else {
        view_.warnings.push_back(
            fmt::format("{} is skipped: it does not exist, or cannot be reached", path.string()));
      }
    }
    return all;
  }

  // An earlier sandbox could have made such a link, to have something else granted.
  void refuse_planted_links(const Resolved& found) const {
    if (const auto link = link_out_of(writable_, found)) {
      throw std::runtime_error(fmt::format(
          "{} is a link that the sandbox can change; if you mean to grant {}, name that instead",
          link->string(), found.path.string()));
    }
  }

  void grant_named_paths() {
    const auto read = existing(request_.read);
    const auto write = existing(request_.write);
    for (const auto& found : write) {
      if (found.path == "/") throw std::runtime_error("'/' cannot be writable");
      // A link out of another grant does not vouch for itself.
      if (found.links.empty()) writable_.push_back(found.path);
    }
    for (const auto& [paths, access] : {std::pair(&read, Access::read), {&write, Access::write}}) {
      for (const auto& found : *paths) {
        refuse_planted_links(found);
        add(found, access);
        named_.push_back(found.path);
        if (access == Access::write) writable_.push_back(found.path);
      }
    }
  }

  // Programs must be able to write there, so a grant to read it shows the host's entries in it.
  void add_scratch(const fs::path& folder) {
    const auto [place, is_new] = view_.places.insert({folder, {Kind::scratch, Access::write}});
    if (is_new || place->second.access == Access::write) return;
    place->second = {Kind::scratch, Access::write};
    for (const auto& entry : entries_of(folder)) {
      std::error_code gone;
      if (entry.is_symlink(gone)) {
        view_.links.emplace(entry, fs::read_symlink(entry, gone));
      } else if (entry.is_directory(gone) || entry.is_regular_file(gone)) {
        view_.places.insert({entry, {.access = Access::read, .is_optional = true}});
      }
    }
  }

  void add_toolchains() {
    const Toolchains& tools = request_.toolchains;
    const auto is_missing = [&](const fs::path& path) {
      return !is_replaced(path) && !is_device(path) && !shows_host(path, Access::read);
    };
    // Decided before any is added: a partial folder may lie in a readable one.
    std::map<fs::path, GrantedPath> added;
    for (const auto& path : tools.readable) {
      if (is_missing(path)) added[path] = {.access = Access::read, .is_optional = true};
    }
    for (const auto& path : tools.partial) {
      if (is_missing(path)) added.insert({path, {Kind::empty, Access::list}});
    }
    view_.places.merge(added);
    view_.links.insert(tools.links.begin(), tools.links.end());
    for (const auto& token : tools.tokens) {
      if (shows_host(token, Access::read) && !is_within_any(token, named_))
        overrule(token, {Kind::hidden});
    }
  }

  void add_own_places() {
    auto& places = view_.places;
    // Sockets come and go in these, and Landlock may not be able to keep a process from them.
    for (const fs::path& path : {fs::path("/home"), request_.user_home, fs::path("/var/tmp")}) {
      const auto found = resolve(path);
      if (found && found->path != "/" && shows_host(found->path) &&
          !is_within_any(found->path, named_))
        places[found->path] = {Kind::empty};
    }
    for (const char* folder : scratch_folders) add_scratch(folder);
    places["/run"] = {Kind::empty};
    places[own_folder] = {Kind::empty, Access::read};
    if (!request_.kept_home.empty())
      places[private_home] = {Kind::host, Access::write, request_.kept_home};
    places["/proc"] = {Kind::processes, Access::read};
    places["/dev"] = {Kind::empty, Access::list};
    places["/dev/pts"] = {Kind::terminals, Access::write};
    for (const char* device : devices) places[device] = {Kind::device, Access::write};
    // Where ttyname(3) will find it.
    if (std::array<char, 64> name{}; ttyname_r(STDIN_FILENO, name.data(), name.size()) == 0)
      places["/dev/console"] = {Kind::device, Access::write, name.data()};
    view_.links.insert({{"/dev/ptmx", "pts/ptmx"},
                        {"/dev/fd", "/proc/self/fd"},
                        {"/dev/stdin", "fd/0"},
                        {"/dev/stdout", "fd/1"},
                        {"/dev/stderr", "fd/2"}});
  }

  // Gives it a mount of its own, with the rights that it has now.
  void split_off(const fs::path& path) {
    if (shows_host(path, Access::read)) view_.places.insert({path, place_of(path).second});
  }

  // A mount point cannot be renamed or removed, so the way to `path` stays what it is.
  void pin_way_to(const fs::path& path) {
    for (auto folder = path.parent_path(); folder != "/"; folder = folder.parent_path()) {
      if (shows_host(folder, Access::write)) split_off(folder);
    }
  }

  void overrule(const fs::path& path, const GrantedPath& place) {
    const auto found = resolve(path);
    if (!found || place_of(found->path).second.kind == Kind::device) return;
    for (const auto& [link, target] : found->links) {
      if (!shows_host(link, Access::write)) continue;
      pin_way_to(link);
      view_.places[link] = {Kind::host};
    }
    const bool hides = place.kind == Kind::hidden;
    if (hides && is_within(request_.working_folder, found->path))
      throw std::runtime_error(fmt::format(
          "the working folder lies in {}, which postern keeps to itself", found->path.string()));
    if (hides)
      std::erase_if(view_.places, [&](const auto& one) {
        return one.first != found->path && is_within(one.first, found->path);
      });
    if (!shows_host(found->path, hides ? Access::none : Access::write)) return;
    pin_way_to(found->path);
    view_.places[found->path] = place;
  }

  void limit_programs() {
    if (!request_.allow_exec) return;
    auto& programs = view_.programs.emplace();
    for (const auto& found : existing(*request_.allow_exec)) {
      refuse_planted_links(found);
      offer(found.path);
      view_.links.insert(found.links.begin(), found.links.end());
      if (!fs::is_directory(found.path)) overrule(found.path, {Kind::host, Access::read});
      split_off(found.path);
      programs.push_back(found.path);
      (shows_host(found.path, Access::write) ? writable_code_ : code_).push_back(found.path);
    }
    if (request_.has_image) return;
    std::vector<fs::path> libraries(library_folders.begin(), library_folders.end());
    std::ranges::copy_if(installation_, std::back_inserter(libraries), [](const fs::path& path) {
      return path.filename() != "bin" && fs::is_directory(path);
    });
    for (const auto& path : libraries) {
      const auto found = resolve(path);
      if (!found || shows_host(found->path, Access::write)) continue;
      split_off(found->path);
      code_.push_back(found->path);
    }
    for (const char* loader : loaders) {
      const auto found = resolve(loader);
      if (found && shows_host(found->path, Access::read)) programs.push_back(found->path);
    }
  }

  // The dynamic loader runs whatever it can map, and Landlock does not judge mappings.
  void mark_code() {
    if (!view_.programs) return;
    for (auto& [path, place] : view_.places)
      place.maps_code = is_within_any(path, writable_code_) ||
                        (place.access == Access::read && is_within_any(path, code_));
  }

  // A socket is granted only by its own name, and not with its folder.
  void hide_sockets() {
    for (const auto& path : bound_sockets()) {
      const auto found = resolve(path);
      std::error_code gone;
      if (found && shows_host(found->path) && fs::is_socket(found->path, gone) &&
          std::ranges::count(named_, found->path) == 0)
        view_.places[found->path] = {Kind::hidden};
    }
  }

  void keep_needed_links() {
    for (const auto& entry : fs::directory_iterator("/")) {
      const auto found = entry.is_symlink() ? resolve(entry.path()) : std::nullopt;
      if (found && shows_host(found->path))
        view_.links.insert(found->links.begin(), found->links.end());
    }
    std::erase_if(view_.links, [&](const auto& link) {
      const auto& [path, place] = place_of(link.first);
      return path == link.first || (place.kind != Kind::empty && place.kind != Kind::scratch);
    });
  }

  const ViewRequest& request_;
  std::vector<fs::path> installation_ =
      request_.program.empty()
          ? std::vector<fs::path>()
          : installation_of(request_.program, request_.user_home, request_.untrusted);
  View view_;
  std::vector<fs::path> named_;  // By the policy or a flag.
  std::vector<fs::path> writable_;
  std::vector<fs::path> code_;  // Where code may be mapped from, as long as it is read-only.
  std::vector<fs::path> writable_code_;
};

}  // namespace

const std::pair<const fs::path, GrantedPath>& View::place_of(fs::path path) const {
  while (!places.contains(path)) path = path.parent_path();
  return *places.find(path);
}

bool View::shows_host(const fs::path& path, Access least) const {
  const GrantedPath& place = place_of(path).second;
  return (place.kind == Kind::host || place.kind == Kind::device) && place.access >= least;
}

bool is_standard_device(const fs::path& path) {
  return std::ranges::count(devices, path.native()) > 0;
}

View plan_view(const ViewRequest& request) { return Planner(request).plan(); }

}  // namespace postern::confine
