// Makes a ProcessInfo into a Caller: adds the policy's paths that are links to its executables, and
// the digests that the policy pins. The disk is read on other threads, and only for what is new.
#pragma once

#include <memory>
#include <mutex>

#include "config/limits.hpp"
#include "policy/caller.hpp"
#include "policy/policy.hpp"
#include "proxy/identity/files.hpp"
#include "proxy/identity/identifier.hpp"
#include "proxy/net/thread_pool.hpp"
#include "proxy/telemetry/metrics.hpp"

namespace postern {

// All workers share one.
class Inspector {
 public:
  Inspector(const Limits& limits, Metrics& metrics);

  Task<Caller> caller_of(ProcessInfo process, Policies policies, IpAddress source);

 private:
  using LinksKey = std::pair<View, std::shared_ptr<const Policy>>;
  struct FollowedLinks {
    std::shared_ptr<const Links> links;
    Deadline stale_at;
  };

  Task<> add_aliases_and_digests(Caller& caller, const ProcessInfo& process,
                                 const std::shared_ptr<const Policy>& policy);
  Task<std::shared_ptr<const Links>> links_for(IpAddress source, const ProcessInfo& process,
                                               const std::shared_ptr<const Policy>& policy);
  Task<std::optional<std::string>> digest_of(IpAddress source, const Executable& executable,
                                             const ProcessInfo& process);
  FollowedLinks known_links(const LinksKey& key);
  std::optional<std::string> known_digest(const FileStamp& stamp);
  void learn_links(const LinksKey& key, const ProcessInfo& process);
  void learn_digest(const Executable& executable, const ProcessInfo& process,
                    const std::stop_token& stop);

  std::size_t max_hashed_bytes_;
  Counter hashed_bytes_;
  std::mutex mutex_;
  std::map<LinksKey, FollowedLinks> links_;
  std::map<FileStamp, std::string> digests_;
  // Two, so that a large binary keeps only other new pinned binaries waiting.
  ThreadPool following_;
  ThreadPool hashing_;
};

}  // namespace postern
