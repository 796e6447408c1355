// The first decision, made once for a connection: may this caller reach this host and port at all?
#pragma once

#include <vector>

#include "policy/address_rule.hpp"
#include "policy/authority.hpp"
#include "policy/caller.hpp"
#include "policy/policy.hpp"
#include "policy/refusal.hpp"

namespace postern {

// Points into its policy, which must outlive it.
struct Admission {
  enum class Mode : std::uint8_t {
    opaque,       // Bytes are relayed unread.
    uninspected,  // TLS is ended and HTTP is parsed, but every request passes; so do other bytes.
    inspected,    // Each request is judged.
  };

  Authority authority;
  Mode mode = Mode::inspected;
  // Those that fit the host and port, of the entries that fit the caller; by entry key. Never
  // empty.
  std::vector<const Endpoint*> endpoints;
  std::vector<const Middleware*> middlewares;
  AddressRule addresses;
  // Bytes that are not HTTP are relayed, although requests are inspected.
  bool relays_other_protocols = false;

  bool takes_any_bytes() const { return mode != Mode::inspected || relays_other_protocols; }
  // Whether one of the endpoints has it.
  bool has(Protocol protocol) const;
};

// 64 hexadecimal digits, in either case.
bool is_sha256(std::string_view text);

Result<Admission> admit(const Policy& policy, const Caller& caller, const Authority& authority);

}  // namespace postern
