// Signs a request again with the real AWS keys, since the client's signature is worthless.
#pragma once

#include <memory>
#include <string>

#include "filters/credentials/aws_chunked.hpp"
#include "filters/credentials/sigv4.hpp"
#include "filters/credentials/substitution.hpp"

namespace postern {

// The headers in which a client puts AWS's placeholders.
bool is_replaced_by_signing(std::string_view header);

class Resigner {
 public:
  // Null unless the endpoint sets `credential_signing`, or the client signed with the placeholder
  // of an AWS credential.
  static std::unique_ptr<Resigner> of(const Call& call);

  // As the workload knows it. Empty if it has no AWS credential.
  const std::string& credential_name() const { return name_; }
  // Whether the client signed with a placeholder.
  bool was_asked_for() const { return was_asked_for_; }
  bool is_for_s3() const { return claim_.scope.service == "s3"; }

  Step authorize(const Call& call);
  Step sign(const Call& call, Attempt& attempt, const Substitution& uses) const;

 private:
  enum class Payload : std::uint8_t {
    as_claimed,  // Streamed, under the client's x-amz-content-sha256, which the origin checks.
    left_out,    // Streamed and unsigned.
    hashed,
    unchunked,  // Taken out of `aws-chunked`, and hashed.
  };
  static Payload payload_of(const Call& call, Signing mode);

  std::string name_;
  bool was_asked_for_ = false;
  sigv4::Claim claim_;  // With the policy's scope in place of the client's.
  Payload payload_ = Payload::hashed;
  std::string hash_;
  std::shared_ptr<const sigv4::Unchunked> plain_;  // Null if the framing is wrong.
};

}  // namespace postern
