#include "proxy/server/ca_rotation.hpp"

#include <algorithm>
#include <utility>

#include <fmt/chrono.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "certs/pem.hpp"
#include "proxy/server/open_ca.hpp"

namespace postern {
namespace {

constexpr Metric ca_expiry{"postern_ca_expiry_timestamp_seconds",
                           "When the CA's certificate expires."};
constexpr Metric retired_ca_count{
    "postern_retired_cas", "CAs that a rotation has replaced, and that are still published."};

OwnCa ca_files_of(const Settings& settings) {
  return settings.ca.value_or(OwnCa{settings.state_dir / "ca.crt", settings.state_dir / "ca.key"});
}

// A pipe can be read only once.
std::size_t digest_of_files(const Settings& settings) {
  const auto [cert, key] = ca_files_of(settings);
  std::string both;
  for (const auto& file : {cert, key}) {
    if (std::error_code absent; std::filesystem::is_regular_file(file, absent))
      both += read_whole(file).value_or("");
  }
  return std::hash<std::string>()(both);
}

std::chrono::seconds overlap_of(const Settings& settings) {
  return std::chrono::ceil<std::chrono::seconds>(settings.ca_overlap);
}

// A shorter `ca.overlap` also holds for a rotation that is under way.
std::shared_ptr<const Issuer> issuer_for(const Settings& settings,
                                         std::shared_ptr<const CertificateAuthority> ca,
                                         RetiredCas retired) {
  for (RetiredCa& one : retired) one.until = std::min(one.until, one.since + overlap_of(settings));
  return std::make_shared<const Issuer>(std::move(ca), std::move(retired), wall_time());
}

std::string describe_rotation(const Issuer& issuer) {
  if (issuer.retired().empty()) return "changed the CA, and the old one is no longer used";
  const RetiredCa& old = issuer.retired().back();
  return fmt::format("changed the CA, and the old one is published beside it until {:%F %T} UTC{}",
                     fmt::gmtime(old.until.time_since_epoch().count()),
                     old.key.empty() || !old.bridge.empty()
                         ? ""
                         : "; neither may sign the other (pathlen), so until then clients must "
                           "trust the old one");
}

}  // namespace

CaRotation::CaRotation(const Settings& settings, Metrics& metrics)
    : state_dir_(settings.state_dir),
      is_fixed_(!settings.project.empty()),
      expiry_(metrics.gauge(ca_expiry)),
      retired_(metrics.gauge(retired_ca_count)) {
  auto ca = std::make_shared<const CertificateAuthority>(open_ca(settings));
  prepared_digest_ = digest_of_files(settings);
  commit(
      issuer_for(settings, std::move(ca), is_fixed_ ? RetiredCas() : read_retired_cas(state_dir_)));
}

std::shared_ptr<const Issuer> CaRotation::issuer() const {
  const std::lock_guard lock(mutex_);
  return issuer_;
}

std::shared_ptr<const Issuer> CaRotation::prepare(const Settings& settings,
                                                  std::vector<std::string>& lines) {
  const auto old = issuer();
  const std::size_t digest = digest_of_files(settings);
  if (digest == digest_of_files_) {
    prepared_digest_ = digest;
    if (old->retired().empty()) return nullptr;
    auto next = issuer_for(settings, old->ca(), old->retired());
    return next->retired() == old->retired() ? nullptr : next;
  }
  if (is_fixed_) {
    lines.push_back(fmt::format("not applied: {} has changed, and a sandbox keeps its CA",
                                ca_files_of(settings).cert.string()));
    return nullptr;
  }
  auto ca = std::make_shared<const CertificateAuthority>(open_ca(settings));
  RetiredCas retired = read_retired_cas(state_dir_);
  if (retired.empty()) retired = old->retired();
  retire_ca(retired, *old->ca(), *ca, wall_time(), overlap_of(settings));
  const bool is_new = to_pem(ca->chain()) != to_pem(old->ca()->chain());
  auto next = issuer_for(settings, std::move(ca), std::move(retired));
  if (is_new) lines.push_back(describe_rotation(*next));
  prepared_digest_ = digest;
  return next;
}

std::shared_ptr<const Issuer> CaRotation::prepare_expiry() {
  const auto old = issuer();
  const WallTime now = wall_time();
  if (std::ranges::none_of(old->retired(), [&](const RetiredCa& one) { return one.until <= now; }))
    return nullptr;
  prepared_digest_ = digest_of_files_;
  log_info("the overlap of a retired CA is over, and it is no longer used or published");
  return std::make_shared<const Issuer>(old->ca(), old->retired(), now);
}

void CaRotation::commit(std::shared_ptr<const Issuer> next) {
  digest_of_files_ = prepared_digest_;
  expiry_.set(static_cast<double>(next->ca()->expiry().time_since_epoch().count()));
  retired_.set(static_cast<double>(next->retired().size()));
  try {
    if (!is_fixed_ && read_retired_cas(state_dir_) != next->retired())
      save_retired_cas(next->retired(), state_dir_);
  } catch (const std::runtime_error& error) {
    log_warning(fmt::format("the CAs' overlap would not survive a restart: {}", error.what()));
  }
  const std::lock_guard lock(mutex_);
  issuer_ = std::move(next);
}

}  // namespace postern
