// The credentials that one request or message uses: first checked, then fetched, then put in.
#pragma once

#include <boost/container/small_vector.hpp>

#include "filters/credentials/placeholder.hpp"
#include "filters/credentials/secrets.hpp"

namespace postern {

bool holds_placeholder(Header header);
bool holds_placeholder(const Request& request);

class Substitution {
 public:
  // Each notes the credentials, or says why the call may not use one. None needs a secret.
  std::optional<Refusal> add(const Call& call, std::string_view name);
  std::optional<Refusal> add_from(const Call& call, std::string_view text, Escaping place);
  std::optional<Refusal> add_from(const Call& call, Header header);

  bool empty() const { return uses_.empty(); }
  bool has(const Credential& credential) const;

  Step fetch(const Call& call, Attempt& attempt);

  // These are for what was added, once it has been fetched.
  const SecretValue& value_of(const Credential& credential) const;
  Result<std::string> fill(const Grants& grants, std::string_view text, Escaping place) const;
  Result<std::string> fill(const Call& call, Header header) const;

 private:
  struct Use {
    const Credential* credential;
    std::shared_ptr<const SecretValue> value;
  };

  boost::container::small_vector<Use, 2> uses_;
};

}  // namespace postern
