// The redirects that one workload's sources may follow. They are kept over a reload, and not over a
// restart.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "filters/redirects/state.hpp"

namespace postern {

class RedirectTable final : public Redirects {
 public:
  // Past a source's limits its oldest goes, and past the workload's, that of the largest source.
  static constexpr std::size_t max_per_source = 1024;
  static constexpr std::size_t max_bytes_per_source = std::size_t{4} << 20;
  static constexpr std::size_t max_bytes = std::size_t{64} << 20;

  void remember(const IpAddress& source, Redirect redirect, TimePoint now) override;
  std::shared_ptr<const Redirect> find(const IpAddress& source, std::string_view key,
                                       std::uint64_t call, TimePoint now) override;
  void hold(std::uint64_t call, std::shared_ptr<const Redirect> redirect) override;
  void release(std::uint64_t call) override;

 private:
  struct Source {
    std::deque<std::shared_ptr<const Redirect>> redirects;  // Oldest first.
    std::size_t bytes = 0;
  };

  void drop(Source& source, std::size_t index);
  void drop_expired(TimePoint now);

  std::mutex mutex_;
  std::map<IpAddress, Source> sources_;
  std::size_t bytes_ = 0;
  TimePoint next_sweep_;
  std::map<std::uint64_t, std::shared_ptr<const Redirect>> held_;
};

}  // namespace postern
