#include "sandbox/plan/hints.hpp"

#include <algorithm>
#include <array>
#include <deque>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>

#include "base/text.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
using Access = confine::GrantedPath::Access;
using Kind = confine::GrantedPath::Kind;

constexpr std::size_t max_hints = 3;  // Of each sort.
constexpr std::size_t max_entries = 2000;
constexpr std::size_t max_manifest_bytes = std::size_t{64} << 10;
// From here on, ports are those that the kernel picks, as for a test's own server.
constexpr std::uint16_t first_ephemeral_port = 32768;
constexpr std::array manifests{"package.json",   "Cargo.toml",       "go.mod", "go.work",
                               "pyproject.toml", "requirements.txt", "Gemfile"};

class MissedPaths {
 public:
  explicit MissedPaths(const confine::Plan& plan)
      : plan_(plan), folder_(plan.view.working_folder) {}

  std::vector<std::string> find() && {
    if (!plan_.has_image) check(plan_.program, "the command");
    for (const auto& word : plan_.words) check_text(word, "the command");
    if (plan_.view.shows_host(folder_, Access::read)) {
      for (const char* name : manifests) check_text(start_of(folder_ / name), name);
      check_links();
    }
    return std::move(hints_);
  }

 private:
  // The sandbox may have left anything under that name.
  static std::string start_of(const fs::path& file) {
    const Descriptor opened(confine::open_without_links(file, O_RDONLY | O_NONBLOCK));
    std::string text(max_manifest_bytes, '\0');
    text.resize(std::max<ssize_t>(read(opened.get(), text.data(), text.size()), 0));
    return text;
  }

  // Keys are never suggested, whoever asks, and neither is what holds them.
  bool is_worth_granting(const fs::path& path) const {
    const auto holds_secrets = [](const fs::path& part) {
      return confine::is_token_name(part.native()) || part == ".config" || part == ".docker";
    };
    const auto is_inside = [&](const fs::path& inner) { return confine::is_within(inner, path); };
    return std::ranges::none_of(path, holds_secrets) && !is_inside(plan_.user_home) &&
           std::ranges::none_of(plan_.secrets, is_inside) &&
           !confine::is_within_any(path, plan_.secrets) &&
           !confine::is_within_any(path, {"/proc", "/dev", "/run"});
  }

  void check(const fs::path& named, std::string_view by) {
    const auto found = hints_.size() < max_hints ? confine::resolve(folder_ / named) : std::nullopt;
    if (!found || plan_.view.shows_host(found->path, Access::read)) return;
    // Under an image, the system's paths are the image's.
    if (plan_.has_image && !confine::is_within(found->path, plan_.user_home)) return;
    const auto& [path, place] = plan_.view.place_of(found->path);
    if (place.kind == Kind::hidden || (place.kind == Kind::scratch && path == found->path) ||
        !is_worth_granting(found->path) || !named_.insert(found->path).second)
      return;
    // A program needs its installation.
    const fs::path parent = found->path.parent_path();
    const bool is_installed = parent.filename() == "bin" &&
                              is_worth_granting(parent.parent_path()) &&
                              access((parent / "../lib").c_str(), F_OK) == 0;
    hints_.push_back(printable(fmt::format(
        "{:.100} refers to {:.300}, which the sandbox cannot see. If it should, add {} to "
        "sandbox.read or sandbox.write",
        by, found->path.string(), is_installed ? parent.parent_path().string() : "that")));
  }

  void check_text(const std::string& text, std::string_view by) {
    if (contains(text, " ") && text.size() < PATH_MAX) check(text, by);
    std::vector<std::string> words;
    boost::split(words, text, boost::is_any_of(" \t\r\n\"'`=:;,()<>|&"));
    for (const auto& word : words) {
      if (word.starts_with("~/")) check(plan_.user_home / word.substr(2), by);
      if (word.starts_with('/') || word.starts_with("../")) check(word, by);
    }
  }

  // The nearest first, since a large folder is not read to its end.
  void check_links() {
    std::deque<fs::path> folders{folder_};
    for (std::size_t seen = 0; !folders.empty() && seen < max_entries; folders.pop_front()) {
      for (const auto& entry : confine::entries_of(folders.front())) {
        std::error_code gone;
        if (++seen > max_entries) break;
        if (entry.is_symlink(gone)) {
          check(entry, "the link " + entry.path().lexically_relative(folder_).string());
        } else if (entry.is_directory(gone) && entry.path().filename() != ".git") {
          folders.push_back(entry);
        }
      }
    }
  }

  const confine::Plan& plan_;
  const fs::path& folder_;
  std::set<fs::path> named_;
  std::vector<std::string> hints_;
};

}  // namespace

std::vector<std::string> hints_at_host_ports(const confine::SeenPorts& seen) {
  std::vector<std::string> hints;
  if (seen.refused.empty()) return hints;
  for (const auto port : confine::listening_ports("self")) {
    if (!seen.refused.contains(port) || seen.served.contains(port) || hints.size() == max_hints)
      continue;
    hints.push_back(
        fmt::format("the sandbox tried its own localhost:{0}. To reach the host's, add {0} to "
                    "sandbox.host_ports, or give --host-port {0}",
                    port));
  }
  return hints;
}

std::vector<std::string> hints_at_other_grants(const confine::Plan& plan,
                                               const confine::SeenPorts& seen) {
  auto hints = MissedPaths(plan).find();
  for (std::size_t count = 0; const auto port : seen.served) {
    if (port < IPPORT_RESERVED || port >= first_ephemeral_port || ++count > max_hints) continue;
    hints.push_back(fmt::format(
        "a server in the sandbox listened on port {0}. To reach it from the host, add {0} to "
        "sandbox.publish, or give --publish {0}",
        port));
  }
  return hints;
}

}  // namespace postern
