#include "sandbox/native/own_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "sandbox/native/mounts.hpp"
#include "sandbox/native/trust_stores.hpp"

namespace postern::confine {
namespace {

fs::path write_own(const fs::path& name, std::string_view text) {
  fs::path path = staged(own_folder) / name;
  make_folders_without_links(path.parent_path());
  must_write(must_open(open_without_links(path, O_WRONLY | O_CREAT | O_EXCL, 0644), "make", name),
             text, name);
  return path;
}

void add_trust(const Plan& plan, std::string_view ca_pem) {
  const std::string bundle = std::string(ca_pem) + read_whole(plan.system_roots).value_or("");
  write_own(trust_file::ca, ca_pem);
  write_own(trust_file::apt,
            fmt::format("Acquire::https::CaInfo \"{}/{}\";\n", own_folder, trust_file::bundle));
  const fs::path bundle_file = write_own(trust_file::bundle, bundle);
  if (const auto roots = resolve(plan.system_roots)) put_in_place_of(roots->path, bundle_file);

  const fs::path keystore = write_own("cacerts", to_java_keystore(bundle));
  for (const auto& store : java_trust_stores(plan.view)) put_in_place_of(store, keystore);

  if (!plan.nss_database.empty() &&
      !copy_nss_database(ca_pem, plan.nss_cache, staged(plan.nss_database)))
    fmt::print(stderr,
               "postern: warning: NSS made no database, so Chromium will not trust the CA\n");
}

}  // namespace

void add_own_files(const Plan& plan, std::string_view ca_pem) {
  add_trust(plan, ca_pem);
  for (std::size_t index = 0; const auto& [path, text] : plan.system_files) {
    // A link is covered itself, since it may lead into /run, or nowhere.
    if (const auto folder = resolve(path.parent_path()))
      put_in_place_of(folder->path / path.filename(),
                      write_own(fmt::format("etc/{}", index++), text));
  }
}

}  // namespace postern::confine
