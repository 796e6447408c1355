#include "advisor/suggest/downloads.hpp"

#include <array>
#include <span>

#include "advisor/suggest/literal.hpp"
#include "base/text.hpp"

namespace postern::suggest {
namespace {

using Segments = std::vector<std::string_view>;

// Files that only package managers fetch, and archives that anybody may.
constexpr auto package_endings = std::to_array<std::string_view>(
    {".whl", ".whl.metadata", ".crate", ".gem", ".deb", ".rpm", ".conda", ".nupkg", ".pom"});
constexpr auto archive_endings =
    std::to_array<std::string_view>({".tar.gz", ".tgz", ".zip", ".tar.bz2", ".jar"});

bool ends_with_one_of(std::string_view name, std::span<const std::string_view> endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

// "python" of /usr/bin/python3.11.
std::string_view tool_of(std::string_view binary) {
  const auto name = binary.substr(binary.rfind('/') + 1);
  return name.substr(0, name.find_last_not_of("0123456789.") + 1);
}

std::size_t index_of(const Segments& segments, std::string_view words) {
  return std::ranges::find_if(segments, [&](auto one) { return list_has(words, one); }) -
         segments.begin();
}

// The first `count` segments, and then `rest`.
std::string under(const Segments& segments, std::size_t count, std::string_view rest = "/**") {
  std::string glob;
  for (const auto segment : std::span(segments).first(count)) glob += "/" + glob_for(segment);
  return glob.append(rest);
}

// A module's path starts with a host name.
std::vector<std::string> go_globs(const Segments& segments, std::string_view tool) {
  const std::size_t size = segments.size();
  if (segments.back() == "@latest" || (size > 2 && segments[size - 2] == "@v")) {
    const std::size_t root =
        std::ranges::find_if(segments, [](auto one) { return contains(one, "."); }) -
        segments.begin();
    if (root == size) return {};
    return {under(segments, root, "/**/@v/*"), under(segments, root, "/**/@latest"),
            under(segments, root, "/sumdb/**")};
  }
  const std::size_t root = index_of(segments, "sumdb,lookup,tile");
  if (root + 1 >= size || (tool != "go" && !contains(segments.back(), "@v"))) return {};
  if (segments[root] == "sumdb") return {under(segments, root + 1)};
  return {under(segments, root, "/{lookup,tile}/**"), under(segments, root, "/latest")};
}

// How many segments of a path in cargo's sparse index are the crate's own, as in se/rd/serde.
std::size_t crate_segments(const Segments& segments, std::string_view tool) {
  const std::string name(segments.back());
  if (tool == "cargo" && name == "config.json") return 1;
  if (name.empty() || (tool != "cargo" && name.size() < 4)) return 0;
  std::vector<std::string> own{std::to_string(name.size()), name};
  if (name.size() == 3) own = {"3", name.substr(0, 1), name};
  if (name.size() > 3) own = {name.substr(0, 2), name.substr(2, 2), name};
  const bool fits =
      segments.size() >= own.size() && std::equal(own.rbegin(), own.rend(), segments.rbegin());
  return fits ? own.size() : 0;
}

// How many segments are left without the file, and the folders of its name, version or digest.
std::size_t shared_folders(const Segments& segments) {
  const auto is_its_own = [&](std::string_view folder) {
    const bool is_version = !folder.empty() && is_digit(folder[0]) && contains(folder, ".");
    return is_version || (folder.size() > 1 && is_lower_hex(folder)) ||
           edit_distance(folder, segments.back().substr(0, folder.size())) <=
               static_cast<std::size_t>(std::ranges::count(folder, '-'));
  };
  std::size_t count = segments.size() - 1;
  while (count > 0 && segments[count - 1].size() <= 128 && is_its_own(segments[count - 1])) --count;
  return count;
}

bool has_label(std::string_view host, std::string_view words) {
  return std::ranges::any_of(split(host, '.'), [&](auto label) { return list_has(words, label); });
}

}  // namespace

Downloads downloads_like(const AuditRecord& record, std::string_view path) {
  if (record.method != "GET" && record.method != "HEAD") return {};
  const Segments segments = split(path.substr(1), '/');
  if (segments.empty()) return {};
  const std::size_t size = segments.size();
  const std::string_view name = segments.back();
  const std::string_view tool = tool_of(record.binary);
  const bool is_npm = list_has("node,nodejs,npm,pnpm,yarn,bun", tool);
  const bool is_package_tool = is_npm || list_has("python,pip,uv,go,cargo,ruby,java", tool);

  if (auto globs = go_globs(segments, tool); !globs.empty()) return {std::move(globs)};
  if (const auto own = crate_segments(segments, tool)) return {{under(segments, size - own)}};
  if (size > 2 && segments[size - 2] == "-" && name.ends_with(".tgz")) {
    const bool is_scoped = size > 3 && segments[size - 4].starts_with('@');
    return {{under(segments, size - (is_scoped ? 4 : 3))}, true};
  }
  if (is_npm && name.starts_with('@') && contains(name, "%2F"))
    return {{under(segments, size - 1)}, true};
  // A Python index has /simple/NAME/.
  if (const auto index = index_of(segments, "simple,+simple");
      index + 1 < size && index + (name.empty() ? 3 : 2) == size &&
      (name.empty() || is_package_tool)) {
    return {{under(segments, index + 1)}};
  }
  const bool is_archive = ends_with_one_of(name, archive_endings);
  const bool is_package = ends_with_one_of(name, package_endings);
  if (const auto store = index_of(segments, "packages,crates,pool,gems");
      store + 1 < size && (is_package || is_archive || name == "download")) {
    return {{under(segments, store + 1)}};
  }
  if (tool == "cargo" && name == "download" && size > 2) return {{under(segments, size - 3)}};
  if (is_package || (is_archive && is_package_tool))
    return {{under(segments, shared_folders(segments))}};
  // npm's /NAME is like any other path, so only the host's name can tell.
  const bool is_registry = has_label(record.host, "registry,npm") ||
                           (is_npm && has_label(record.host, "packages,pkg,pkgs,mirror"));
  if (is_registry && !name.empty() && (size == 1 || is_npm))
    return {{under(segments, size - 1)}, true};
  return {};
}

}  // namespace postern::suggest
