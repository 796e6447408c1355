#include "sandbox/firewall/firewall.hpp"

#include <stdexcept>

#include <arpa/inet.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "base/netlink.hpp"
#include "base/process.hpp"
#include "sandbox/program.hpp"

namespace postern {
namespace {

ProgramResult nft(const std::string& script) {
  // An ordinary user's PATH lacks /usr/sbin.
  for (const char* program : {"nft", "/usr/sbin/nft"}) {
    if (auto result = run_program({program, script})) return std::move(*result);
  }
  throw std::runtime_error(
      "the firewall cannot be changed without the program nft: install the nftables package");
}

}  // namespace

void require_firewall_rights() {
  if (has_capability(CAP_NET_ADMIN)) return;
  throw std::runtime_error(
      "the firewall cannot be changed without CAP_NET_ADMIN: use sudo, or in a container "
      "--cap-add NET_ADMIN");
}

void change_firewall(const std::string& script) {
  require_firewall_rights();
  const auto result = nft(script);
  if (result.succeeded) return;
  throw std::runtime_error("the firewall is unchanged, because nft said '" + result.complaint +
                           "': postern needs CAP_NET_ADMIN over this network namespace, and a "
                           "kernel with nf_tables, nft_redir, nft_reject_inet and nft_fib_inet");
}

std::string list_table(const std::string& name) { return nft("list table inet " + name).output; }

std::uint16_t firewall_generation() {
  NetlinkBatch question;
  question.begin(NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETGEN, 0, nfgenmsg{});
  // The start of the answer has the low bits, which are enough.
  nfgenmsg answer{};
  const auto keep = [&](std::string_view payload) {
    payload.copy(reinterpret_cast<char*>(&answer), sizeof answer);
  };
  if (!question.send(open_netlink(NETLINK_NETFILTER).get(), keep))
    throw std::runtime_error("the kernel does not answer about its firewall: it needs nf_tables");
  return ntohs(answer.res_id);
}

}  // namespace postern
