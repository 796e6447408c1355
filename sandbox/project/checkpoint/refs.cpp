#include "sandbox/project/checkpoint/refs.hpp"

#include "base/text.hpp"

namespace postern::checkpoint {

std::string text_of(const Entry* entry, BlobStore& store) {
  constexpr std::int64_t max_size = 64 << 20;
  if (entry == nullptr || entry->kind != Kind::file || entry->size > max_size) return {};
  return store.read(entry->content);
}

std::string first_line_of(const Entry* entry, BlobStore& store) {
  if (entry == nullptr || entry->size > 8192) return {};
  return std::string(trim(cut(text_of(entry, store), '\n').first));
}

Refs read_refs(const Checkpoint& checkpoint, const Scope& scope, BlobStore& store) {
  Refs refs;
  if (scope.git_dir.empty()) return refs;
  const auto packed = text_of(checkpoint.find(scope.git_dir + "/packed-refs"), store);
  for (const auto line : split(packed, '\n')) {
    const auto [id, name] = cut(line, ' ');
    if (name.starts_with("refs/") && is_lower_hex(id)) refs.emplace(name, id);
  }
  const std::string folder = scope.git_dir + "/refs/";
  for (const Entry& entry : checkpoint.entries) {
    if (entry.kind == Kind::file && entry.path.starts_with(folder) &&
        !entry.path.ends_with(".lock"))
      refs[entry.path.substr(scope.git_dir.size() + 1)] = first_line_of(&entry, store);
  }
  return refs;
}

std::string value_of(const Refs& refs, const std::string& name) {
  const auto found = refs.find(name);
  return found == refs.end() ? "" : found->second;
}

std::string without_refs(std::string_view packed, const std::set<std::string>& names) {
  std::string rest;
  bool is_dropped = false;
  for (const auto line : split(packed, '\n')) {
    // A line with ^ has the commit of the tag above it.
    if (!line.starts_with('^')) is_dropped = names.contains(std::string(cut(line, ' ').second));
    if (!is_dropped && !line.empty()) rest.append(line).push_back('\n');
  }
  return rest;
}

}  // namespace postern::checkpoint
