#include "sandbox/project/checkpoint/checkpoint.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <endian.h>

#include "base/text.hpp"

namespace postern::checkpoint {
namespace {

constexpr std::string_view header = "postern checkpoint 1\n";
constexpr std::string_view trailer = "end\n";

// An entry is stored as its kind, these little-endian numbers, its path and its content. The path
// leaves out the bytes that it shares with the one before.
struct Numbers {
  std::uint64_t size, inode, mtime, ctime;
  std::uint32_t mode, user, group;
  std::uint32_t shared_size, path_size, content_size;
};
static_assert(sizeof(Numbers) == 56);

std::uint32_t stored32(std::uint64_t number) { return htole32(static_cast<std::uint32_t>(number)); }

}  // namespace

bool is_same(const Entry* a, const Entry* b) {
  if (a == nullptr || b == nullptr) return a == b;
  if (a->is_folder() && b->is_folder()) return a->mode == b->mode;
  if (a->kind != b->kind) return false;
  if (a->kind == Kind::too_large) return a->size == b->size && a->mtime == b->mtime;
  return a->is_left_out() || (a->mode == b->mode && a->content == b->content);
}

std::string_view parent_of(std::string_view path) { return path.substr(0, path.rfind('/')); }

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool comes_before(std::string_view a, std::string_view b) {
  const auto [in_a, in_b] = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
  if (in_a == a.end() || in_b == b.end()) return in_b != b.end();
  const auto rank = [](char c) { return c == '/' ? 0 : static_cast<unsigned char>(c); };
  return rank(*in_a) < rank(*in_b);
}

std::optional<std::string_view> Scope::git_part(std::string_view path) const {
  if (!is_within(path, root)) return path.substr(std::min(path.size(), git_dir.size() + 1));
  constexpr std::string_view marker = "/.git/";
  if (const auto at = path.find(marker, root.size()); at != std::string_view::npos)
    return path.substr(at + marker.size());
  if (is_within(path, git_dir) && path != git_dir) return path.substr(git_dir.size() + 1);
  return std::nullopt;
}

bool Scope::is_object(std::string_view path) const {
  const auto folder = parent_of(path);
  if (name_of(parent_of(folder)) != "objects") return false;
  const auto part = git_part(path);
  if (!part || !(part->starts_with("objects/") || contains(*part, "modules/"))) return false;
  const auto name = name_of(folder);
  return name == "pack" ? !name_of(path).starts_with("multi-pack-index")
                        : name.size() == 2 && is_lower_hex(name);
}

std::string Scope::shown(std::string_view path) const {
  return fs::path(path).lexically_relative(root);
}

const Entry* Checkpoint::find(std::string_view path) const {
  const auto found = std::ranges::lower_bound(entries, path, comes_before, &Entry::path);
  return found != entries.end() && found->path == path ? &*found : nullptr;
}

std::string serialize(const Checkpoint& checkpoint) {
  std::string text(header);
  std::string_view previous;
  for (const Entry& entry : checkpoint.entries) {
    const std::string_view path = entry.path;
    while (!path.starts_with(previous)) previous = parent_of(previous);
    const Numbers numbers{htole64(entry.size),
                          htole64(entry.inode),
                          htole64(entry.mtime),
                          htole64(entry.ctime),
                          stored32(entry.mode),
                          stored32(entry.user),
                          stored32(entry.group),
                          stored32(previous.size()),
                          stored32(path.size() - previous.size()),
                          stored32(entry.content.size())};
    text.push_back(static_cast<char>(entry.kind));
    text.append(reinterpret_cast<const char*>(&numbers), sizeof numbers);
    text.append(path.substr(previous.size())).append(entry.content);
    previous = path;
  }
  return text.append(trailer);
}

std::optional<Checkpoint> parse(std::string_view text) {
  if (!text.starts_with(header)) return std::nullopt;
  text.remove_prefix(header.size());
  Checkpoint checkpoint;
  checkpoint.entries.reserve(text.size() / (sizeof(Numbers) + 40));
  std::string path;
  while (text.size() > sizeof(Numbers)) {
    const auto kind = static_cast<Kind>(text.front());
    Numbers numbers{};
    std::memcpy(&numbers, &text[1], sizeof numbers);
    text.remove_prefix(1 + sizeof numbers);
    const std::size_t shared = le32toh(numbers.shared_size);
    const std::size_t own = le32toh(numbers.path_size);
    const std::size_t content = le32toh(numbers.content_size);
    if (shared > path.size() || own + content > text.size()) return std::nullopt;
    path.resize(shared);
    path.append(text.substr(0, own));
    const auto wide = [](std::uint64_t number) {
      return static_cast<std::int64_t>(le64toh(number));
    };
    checkpoint.entries.push_back({path, kind, std::string(text.substr(own, content)),
                                  le32toh(numbers.mode), le32toh(numbers.user),
                                  le32toh(numbers.group), wide(numbers.size), wide(numbers.inode),
                                  wide(numbers.mtime), wide(numbers.ctime)});
    text.remove_prefix(own + content);
  }
  if (text != trailer) return std::nullopt;
  return checkpoint;
}

}  // namespace postern::checkpoint
