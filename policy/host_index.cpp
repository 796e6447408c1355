#include "policy/host_index.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <string>

#include "base/text.hpp"
#include "policy/affix_index.hpp"

namespace postern {
namespace {

struct Key {
  std::vector<std::string_view> labels;  // The last ones of the host, in written order.
  bool is_partial = false;               // Labels before them were left out.
  Affixes affixes;
};

Key key_of(const Endpoint& endpoint) {
  if (endpoint.host.empty()) return {{}, true, {}};
  const auto labels = split(endpoint.host, '.');
  const auto complex = std::find_if(labels.rbegin(), labels.rend(), [](std::string_view label) {
    return label != "*" && label.find_first_of("*?[]{}\\") != std::string_view::npos;
  });
  return {{complex.base(), labels.end()}, complex != labels.rend(), Affixes::of(endpoint.host)};
}

}  // namespace

struct HostIndex::Node {
  std::map<std::string, std::unique_ptr<Node>, std::less<>> children;
  AffixIndex<const Endpoint*> endpoints;

  // A wildcard in `key` fans out over the children only once the walk has left the key's own
  // branch. Until then those endpoints find this one, with one step instead of many.
  void collect(const Key& key, std::span<const std::string_view> labels, bool on_own_branch,
               std::vector<const Endpoint*>& found) const {
    endpoints.collect(key.affixes, found);
    if (labels.empty() && (!key.is_partial || on_own_branch)) return;
    const auto rest = labels.empty() ? labels : labels.first(labels.size() - 1);
    const std::string_view label = labels.empty() ? "*" : labels.back();
    if (label == "*" && !on_own_branch) {
      for (const auto& [name, child] : children) child->collect(key, rest, false, found);
      return;
    }
    if (const auto own = children.find(label); own != children.end())
      own->second->collect(key, rest, on_own_branch, found);
    if (const auto any = children.find("*"); any != children.end() && label != "*")
      any->second->collect(key, rest, false, found);
  }
};

HostIndex::HostIndex() : root_(std::make_unique<Node>()) {}
HostIndex::HostIndex(HostIndex&& other) noexcept = default;
HostIndex::~HostIndex() = default;

void HostIndex::add(const Endpoint& endpoint) {
  const Key key = key_of(endpoint);
  Node* node = root_.get();
  for (auto label = key.labels.rbegin(); label != key.labels.rend(); ++label) {
    auto& child = node->children[std::string(*label)];
    if (!child) child = std::make_unique<Node>();
    node = child.get();
  }
  node->endpoints.add(key.affixes, &endpoint);
}

std::vector<const Endpoint*> HostIndex::find(std::string_view host) const {
  const Key key{split(host, '.'), false, Affixes::of(host)};
  std::vector<const Endpoint*> found;
  root_->collect(key, key.labels, true, found);
  std::erase_if(found, [&](const Endpoint* endpoint) { return !endpoint->fits_host(host); });
  return found;
}

std::vector<const Endpoint*> HostIndex::near(const Endpoint& endpoint) const {
  const Key key = key_of(endpoint);
  std::vector<const Endpoint*> found;
  root_->collect(key, key.labels, true, found);
  return found;
}

}  // namespace postern
