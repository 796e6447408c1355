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

Task<Caller> Inspector::caller_of(ProcessInfo process, Policies policies, IpAddress source) {
  if (process.executables.empty()) co_return Caller{.why_unknown = std::move(process.why_unknown)};
  Caller caller{.identity = Caller::Identity::known,
                .binary = process.executables.front().path,
                .pid = process.executables.front().pid,
                .container = process.container};
  caller.source = source;
  for (const Executable& executable : std::span(process.executables).subspan(1))
    caller.ancestors.push_back(executable.path);
  for (const auto& policy : policies) co_await add_aliases_and_digests(caller, process, policy);
  co_return caller;
}

Task<> Inspector::add_aliases_and_digests(Caller& caller, const ProcessInfo& process,
                                          const std::shared_ptr<const Policy>& policy) {
  std::shared_ptr<const Links> links;
  if (!policy->binary_paths().empty()) links = co_await links_for(caller.source, process, policy);
  for (const Executable& executable : process.executables) {
    const std::size_t first_alias = caller.aliases.size();
    if (links) {
      for (auto [link, end] = links->equal_range(executable.path); link != end; ++link)
        caller.aliases.push_back(link->second);
    }
    const auto aliases = std::span(caller.aliases).subspan(first_alias);
    const auto is_pinned = [&](const std::string& path) { return policy->pins(path); };
    if (!is_pinned(executable.path) && std::ranges::none_of(aliases, is_pinned)) continue;
    if (const auto digest = co_await digest_of(caller.source, executable, process)) {
      caller.digests.emplace_back(executable.path, *digest);
      for (const auto& alias : aliases) caller.digests.emplace_back(alias, *digest);
    }
  }
}

Task<std::shared_ptr<const Links>> Inspector::links_for(
    IpAddress source, const ProcessInfo& process, const std::shared_ptr<const Policy>& policy) {
  const LinksKey key{process.view, policy};
  if (auto known = known_links(key); Clock::now() < known.stale_at)
    co_return std::move(known.links);
  co_await following_.run(
      Clock::now() + links_patience,
      [this, key, process](const std::stop_token&) { learn_links(key, process); }, source);
  auto known = known_links(key);
  co_return Clock::now() < known.stale_at + links_patience ? std::move(known.links) : nullptr;
}

Task<std::optional<std::string>> Inspector::digest_of(IpAddress source,
                                                      const Executable& executable,
                                                      const ProcessInfo& process) {
  if (auto known = known_digest(executable.stamp)) co_return known;
  if (executable.stamp.size > max_hashed_bytes_) co_return std::nullopt;
  co_await hashing_.run(
      Clock::now() + hash_patience,
      [this, executable, process](const std::stop_token& stop) {
        learn_digest(executable, process, stop);
      },
      source);
  co_return known_digest(executable.stamp);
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
void Inspector::learn_links(const LinksKey& key, const ProcessInfo& process) {
  if (Clock::now() < known_links(key).stale_at) return;
  auto links = follow_links(process, key.second->binary_paths());
  if (!links) return;
  const Deadline now = Clock::now();
  const std::lock_guard lock(mutex_);
  std::erase_if(links_,
                [&](const auto& one) { return one.second.stale_at + links_patience < now; });
  links_[key] = {std::make_shared<const Links>(std::move(*links)), now + links_lifetime};
}

void Inspector::learn_digest(const Executable& executable, const ProcessInfo& process,
                             const std::stop_token& stop) {
  if (known_digest(executable.stamp)) return;
  auto digest = sha256_of(executable, process, stop);
  if (!digest) return;
  hashed_bytes_.add(static_cast<double>(executable.stamp.size));
  const std::lock_guard lock(mutex_);
  if (digests_.size() >= max_digests) digests_.clear();
  digests_[executable.stamp] = std::move(*digest);
}

}  // namespace postern
