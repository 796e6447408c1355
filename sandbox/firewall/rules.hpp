// The firewall rules that leave a workload no way out but postern, as text for nftables.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <sys/types.h>

namespace postern {

struct ListenSettings;

struct RedirectPorts {
  std::uint16_t transparent = 15001;
  std::uint16_t dns = 15053;

  // Those of the listeners, where there are any. Throws std::runtime_error.
  static RedirectPorts of(const ListenSettings& listen);
};

// One table, for both address families. Its hooks run ahead of an engine's own, and no other
// table can accept what it rejects.
struct Table {
  std::string name;
  std::string chains;
};

// `network` is spelt as for --network.
std::string table_name(std::string_view network);
constexpr std::string_view sidecar_table_name = "postern_sidecar";

// For the workloads behind one interface of this machine, which need not exist yet.
Table gateway_rules(std::string_view network, std::string_view interface, RedirectPorts ports);
// For the processes of this network namespace. Only `proxy_user` may send anything out of it.
// With `proxy_group`, it must have that group too.
Table sidecar_rules(std::optional<uid_t> proxy_user, RedirectPorts ports,
                    std::optional<gid_t> proxy_group = {});

// Scripts for `nft -f`. Each may be run again, and several joined are still one transaction.
std::string install_script(const Table& table);
std::string remove_script(std::string_view table);

}  // namespace postern
