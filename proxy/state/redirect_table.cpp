#include "proxy/state/redirect_table.hpp"

#include <algorithm>

namespace postern {
namespace {

constexpr std::chrono::minutes sweep_interval{1};

std::size_t size_of(const Redirect& redirect) {
  return sizeof redirect + redirect.start.target.size() + redirect.start.head.size() +
         redirect.location.target.size() + redirect.key.size();
}

}  // namespace

void RedirectTable::drop(Source& source, std::size_t index) {
  const std::size_t size = size_of(*source.redirects[index]);
  source.bytes -= size;
  bytes_ -= size;
  source.redirects.erase(source.redirects.begin() + static_cast<std::ptrdiff_t>(index));
}

void RedirectTable::drop_expired(TimePoint now) {
  for (auto& [address, source] : sources_) {
    while (!source.redirects.empty() && source.redirects.front()->start.expiry <= now)
      drop(source, 0);
  }
  std::erase_if(sources_, [](const auto& one) { return one.second.redirects.empty(); });
  next_sweep_ = now + sweep_interval;
}

void RedirectTable::remember(const IpAddress& source, Redirect redirect, TimePoint now) {
  const std::lock_guard lock(mutex_);
  if (now >= next_sweep_) drop_expired(now);
  Source& own = sources_[source];
  const auto same = std::ranges::find(own.redirects, redirect.key, &Redirect::key);
  if (same != own.redirects.end()) {
    if ((*same)->start.expiry >= redirect.start.expiry) return;
    drop(own, static_cast<std::size_t>(same - own.redirects.begin()));
  }
  own.bytes += size_of(redirect);
  bytes_ += size_of(redirect);
  own.redirects.push_back(std::make_shared<const Redirect>(std::move(redirect)));
  while (own.redirects.size() > max_per_source || own.bytes > max_bytes_per_source) drop(own, 0);
  const auto bytes_of = [](const auto& one) { return one.second.bytes; };
  while (bytes_ > max_bytes) drop(std::ranges::max_element(sources_, {}, bytes_of)->second, 0);
}

std::shared_ptr<const Redirect> RedirectTable::find(const IpAddress& source, std::string_view key,
                                                    std::uint64_t call, TimePoint now) {
  const std::lock_guard lock(mutex_);
  if (const auto held = held_.find(call); held != held_.end()) return held->second;
  const auto own = sources_.find(source);
  if (own == sources_.end()) return nullptr;
  const auto& redirects = own->second.redirects;
  const auto found = std::ranges::find(redirects, key, &Redirect::key);
  return found != redirects.end() && now < (*found)->start.expiry ? *found : nullptr;
}

void RedirectTable::hold(std::uint64_t call, std::shared_ptr<const Redirect> redirect) {
  const std::lock_guard lock(mutex_);
  held_[call] = std::move(redirect);
}

void RedirectTable::release(std::uint64_t call) {
  const std::lock_guard lock(mutex_);
  held_.erase(call);
}

}  // namespace postern
