// The server's CA, which a reload can replace.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "certs/issuer.hpp"
#include "config/settings.hpp"
#include "proxy/telemetry/metrics.hpp"

namespace postern {

// Any thread may call issuer(). The rest is for the reloader's.
class CaRotation {
 public:
  // Throws std::runtime_error.
  CaRotation(const Settings& settings, Metrics& metrics);

  std::shared_ptr<const Issuer> issuer() const;
  // What these settings and their files call for, or null if that is in force. It adds to the
  // `lines` of the reload's report. Throws std::runtime_error.
  std::shared_ptr<const Issuer> prepare(const Settings& settings, std::vector<std::string>& lines);
  // Null unless a retired CA's time is over.
  std::shared_ptr<const Issuer> prepare_expiry();
  void commit(std::shared_ptr<const Issuer> next);

 private:
  const std::filesystem::path state_dir_;
  const bool is_fixed_;  // A sandbox has been told once what to trust.
  Gauge expiry_;
  Gauge retired_;
  std::size_t digest_of_files_ = 0;
  std::size_t prepared_digest_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const Issuer> issuer_;
};

}  // namespace postern
