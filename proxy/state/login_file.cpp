#include "proxy/state/login_file.hpp"

#include <array>

#include <boost/json/value.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "filters/credentials/sigv4.hpp"
#include "filters/login/fields.hpp"
#include "proxy/state/secret_source.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr int login_file_version = 1;
constexpr std::string_view folder_name = "logins";
constexpr std::array secrets{std::pair("access_token", &Login::access_token),
                             std::pair("refresh_token", &Login::refresh_token),
                             std::pair("id_token", &Login::id_token),
                             std::pair("previous_access_token", &Login::previous_access_token),
                             std::pair("client_fields", &Login::client_fields),
                             std::pair("client_authorization", &Login::client_authorization)};

std::string file_name_of(const Credential& credential) {
  const FromLogin& source = *credential.login();
  return fmt::format("{}.{:.16}.json", credential.name,
                     sigv4::sha256_hex(source.server.text() + source.target));
}

}  // namespace

LoginFile::LoginFile(const fs::path& state_dir, const Credential& credential)
    : path_(state_dir / folder_name / file_name_of(credential)) {}

std::vector<LoginFile> LoginFile::all_in(const fs::path& state_dir) {
  std::vector<LoginFile> files;
  if (!fs::exists(state_dir / folder_name)) return files;
  for (const auto& entry : fs::directory_iterator(state_dir / folder_name)) {
    if (entry.path().extension() == ".json") files.push_back(LoginFile(entry.path()));
  }
  std::ranges::sort(files, {}, &LoginFile::path_);
  return files;
}

std::string LoginFile::name() const { return path_.stem().stem(); }

std::string LoginFile::stamp() const {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) return errno == ENOENT ? "" : error_text();
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

Result<std::shared_ptr<const Login>> LoginFile::read() const {
  auto text = read_whole(path_);
  if (!text && (errno == ENOENT || errno == ENOTDIR)) return std::shared_ptr<const Login>();
  const auto fault = [&](std::string_view what) {
    return Refusal{
        Reason::credential_unavailable,
        fmt::format("the stored login {0} {1}; `postern logout {0}` removes it", name(), what)};
  };
  if (!text) return fault("cannot be read: " + error_text());
  const Secret content(std::move(*text));
  auto fields = login::Fields::parse(content.reveal()).value_or(login::Fields());
  const auto number = [&](std::string_view key) {
    const std::int64_t* value = fields.values[key].if_int64();
    return value == nullptr ? 0 : *value;
  };
  if (number("version") != login_file_version || flaw_in_secret(fields.text_of("access_token")))
    return fault("is damaged, or from a newer postern");
  Login login{.scope = std::string(fields.text_of("scope")),
              .serial = static_cast<std::uint64_t>(number("serial")),
              .obtained_at = number("obtained_at"),
              .expires_at = number("expires_at")};
  for (const auto& [key, member] : secrets)
    login.*member = Secret(std::string(fields.text_of(key)));
  return std::make_shared<const Login>(std::move(login));
}

Descriptor LoginFile::open_lock() const {
  const fs::path folder = path_.parent_path();
  if (fs::create_directories(folder.parent_path()))
    fs::permissions(folder.parent_path(), fs::perms::owner_all);
  mkdir(folder.c_str(), 0700);
  const fs::path file = fs::path(path_).replace_extension(".lock");
  Descriptor lock(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock)
    throw std::system_error(errno, std::generic_category(), "cannot open " + file.string());
  return lock;
}

void LoginFile::write(const Login& login) const {
  login::Fields fields{{{"version", login_file_version},
                        {"serial", login.serial},
                        {"scope", login.scope},
                        {"obtained_at", login.obtained_at},
                        {"expires_at", login.expires_at}}};
  for (const auto& [key, member] : secrets) fields.values[key] = (login.*member).reveal();
  remove_drafts_of(path_);
  write_atomically(path_, Secret(fields.serialize()).reveal(),
                   fs::perms::owner_read | fs::perms::owner_write);
  // The refresh token before is spent, so a power cut must not undo the rename.
  const Descriptor folder(open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) fsync(folder.get());
}

void LoginFile::remove() const {
  remove_drafts_of(path_);
  fs::remove(path_);
}

}  // namespace postern
