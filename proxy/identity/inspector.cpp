#include "proxy/identity/inspector.hpp"

#include <algorithm>

namespace postern {
namespace {

constexpr Metric hashed_bytes{"postern_hashed_bytes_total",
                              "Bytes of executables that were read to check a sha256 pin."};
constexpr std::chrono::seconds links_lifetime{1};
constexpr std::chrono::seconds links_patience{10};
constexpr std::chrono::seconds hash_patience{60};
constexpr std::size_t max_digests = 4096;

}  // namespace

Inspector::Inspector(const Limits& limits, Metrics& metrics)
    : max_hashed_bytes_(limits.max_hashed_bytes), hashed_bytes_(metrics.counter(hashed_bytes)) {}

Task<Caller> Inspector::caller_of(Sighting sighting, Policies policies) {
  if (sighting.images.empty()) co_return Caller{.why_unknown = std::move(sighting.why_unknown)};
  Caller caller{.identity = Caller::Identity::known,
                .binary = sighting.images.front().path,
                .pid = sighting.images.front().pid,
                .container = sighting.container};
  for (const Image& image : std::span(sighting.images).subspan(1))
    caller.ancestors.push_back(image.path);
  for (const auto& policy : policies) {
    if (policy) co_await add_aliases_and_digests(caller, sighting, policy);
  }
  co_return caller;
}

Task<> Inspector::add_aliases_and_digests(Caller& caller, const Sighting& sighting,
                                          const std::shared_ptr<const Policy>& policy) {
  std::shared_ptr<const Links> links;
  if (!policy->binary_paths().empty()) links = co_await links_for(sighting, policy);
  for (const Image& image : sighting.images) {
    const std::size_t first_alias = caller.aliases.size();
    if (links) {
      for (auto [link, end] = links->equal_range(image.path); link != end; ++link)
        caller.aliases.push_back(link->second);
    }
    const auto aliases = std::span(caller.aliases).subspan(first_alias);
    const auto is_pinned = [&](const std::string& path) { return policy->pins(path); };
    if (!is_pinned(image.path) && std::ranges::none_of(aliases, is_pinned)) continue;
    if (const auto digest = co_await digest_of(image, sighting)) {
      caller.digests.emplace_back(image.path, *digest);
      for (const auto& alias : aliases) caller.digests.emplace_back(alias, *digest);
    }
  }
}

Task<std::shared_ptr<const Links>> Inspector::links_for(
    const Sighting& sighting, const std::shared_ptr<const Policy>& policy) {
  const LinksKey key{sighting.view, policy};
  if (auto known = known_links(key); Clock::now() < known.stale_at)
    co_return std::move(known.links);
  co_await following_.run(
      Clock::now() + links_patience,
      [this, key, sighting](const std::stop_token&) { learn_links(key, sighting); });
  auto known = known_links(key);
  co_return Clock::now() < known.stale_at + links_patience ? std::move(known.links) : nullptr;
}

Task<std::optional<std::string>> Inspector::digest_of(const Image& image,
                                                      const Sighting& sighting) {
  if (auto known = known_digest(image.stamp)) co_return known;
  if (image.stamp.size > max_hashed_bytes_) co_return std::nullopt;
  co_await hashing_.run(Clock::now() + hash_patience,
                        [this, image, sighting](const std::stop_token& stop) {
                          learn_digest(image, sighting, stop);
                        });
  co_return known_digest(image.stamp);
}

Inspector::FollowedLinks Inspector::known_links(const LinksKey& key) {
  const std::lock_guard lock(mutex_);
  const auto known = links_.find(key);
  return known == links_.end() ? FollowedLinks{} : known->second;
}

std::optional<std::string> Inspector::known_digest(const FileStamp& stamp) {
  const std::lock_guard lock(mutex_);
  const auto known = digests_.find(stamp);
  return known == digests_.end() ? std::nullopt : std::optional(known->second);
}

// Here and below, connections that came together have each posted work, and the first does it.
void Inspector::learn_links(const LinksKey& key, const Sighting& sighting) {
  if (Clock::now() < known_links(key).stale_at) return;
  auto links = follow_links(sighting, key.second->binary_paths());
  if (!links) return;
  const Deadline now = Clock::now();
  const std::lock_guard lock(mutex_);
  std::erase_if(links_,
                [&](const auto& one) { return one.second.stale_at + links_patience < now; });
  links_[key] = {std::make_shared<const Links>(std::move(*links)), now + links_lifetime};
}

void Inspector::learn_digest(const Image& image, const Sighting& sighting,
                             const std::stop_token& stop) {
  if (known_digest(image.stamp)) return;
  auto digest = sha256_of(image, sighting, stop);
  if (!digest) return;
  hashed_bytes_.add(static_cast<double>(image.stamp.size));
  const std::lock_guard lock(mutex_);
  if (digests_.size() >= max_digests) digests_.clear();
  digests_[image.stamp] = std::move(*digest);
}

}  // namespace postern
