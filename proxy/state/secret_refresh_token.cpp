#include "proxy/state/secret_refresh_token.hpp"

#include <boost/json/value.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "base/json/json.hpp"
#include "base/json/write.hpp"
#include "filters/credentials/sigv4.hpp"
#include "proxy/state/secret_source.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr int token_file_version = 1;

}  // namespace

RefreshTokenFile::RefreshTokenFile(const fs::path& state_dir, std::string_view grant)
    : path_(state_dir / "oauth2" / (sigv4::sha256_hex(grant) + ".json")) {
  std::error_code reported_by_write;
  if (fs::create_directories(state_dir, reported_by_write))
    fs::permissions(state_dir, fs::perms::owner_all, reported_by_write);
  mkdir(path_.parent_path().c_str(), 0700);
  const fs::path lock = fs::path(path_).replace_extension(".lock");
  lock_ = Descriptor(open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
}

// Closing is not enough if a child that was forked meanwhile has the descriptor too.
RefreshTokenFile::~RefreshTokenFile() {
  if (lock_) flock(lock_.get(), LOCK_UN);
}

bool RefreshTokenFile::try_lock() {
  return !lock_ || flock(lock_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

Result<Secret> RefreshTokenFile::read(const Secret& configured) const {
  auto text = read_whole(path_);
  if (!text && (errno == ENOENT || errno == ENOTDIR)) return Secret();
  const auto fault = [&](std::string_view what) {
    return Refusal{Reason::credential_unavailable, fmt::format("{} {}", path_.string(), what)};
  };
  if (!text) return fault("cannot be read: " + error_text());
  const Secret content(std::move(*text));
  const auto document = json::Document::parse(content.reveal());
  const json::Value root = document ? document->root() : json::Value();
  const std::string_view token = root["refresh_token"].text();
  if (root["version"].integer() != token_file_version || flaw_in_secret(token)) {
    return fault("is damaged, or from a newer postern; remove it to use the configured token");
  }
  if (root["configured_sha256"].text() != sigv4::sha256_hex(configured.reveal())) return Secret();
  return Secret(std::string(token));
}

void RefreshTokenFile::write(const Secret& configured, const Secret& token) const {
  const Secret content(json::serialize(
      boost::json::object{{"version", token_file_version},
                          {"configured_sha256", sigv4::sha256_hex(configured.reveal())},
                          {"refresh_token", token.reveal()}}));
  remove_drafts_of(path_);
  write_atomically(path_, content.reveal(), fs::perms::owner_read | fs::perms::owner_write);
  // The token before is spent, so a power cut must not undo the rename.
  const Descriptor folder(open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) fsync(folder.get());
}

void RefreshTokenFile::remove() const {
  std::error_code harmless;
  fs::remove(path_, harmless);
}

}  // namespace postern
