// The one point that every refusal passes, whether it is of a connection, a tunnel, a request or a
// message, and the only writer of a decision. Whatever lifts a denial hooks in here, through
// FilterFactory::grants, waives or defers, and nowhere else.
#pragma once

#include "filters/connection_admission.hpp"

namespace postern {

struct RefusedFlow {
  FlowKind kind;
  const ConnectionAdmission& admission;
  const Call* call;  // Null unless filters have seen a request.
  const Refusal& refusal;
  const Verdict& verdict;
};

class Decider {
 public:
  // `admission` is null for a request that names no host.
  Decider(FlowKind kind, const ConnectionAdmission* admission, StreamInfo& info,
          const Call* call = nullptr)
      : kind_(kind), admission_(admission), call_(call), info_(info) {}

  // These are for a denial by the policy. If they answer true, that is noted and the flow goes on.
  // Otherwise nothing has changed yet.
  bool grants(const Refusal& denial) const;
  bool waives(const Refusal& denial) const;
  // If it answers false, `denial.refusal` is what the flow is to be refused with.
  bool defers(Denial& denial) const;
  // Only the driver opens this, and only while it asks filters whose answer it will have reviewed.
  void set_deferring(Deferring which) const { info_.deferring_ = which; }
  // The review's two results. After the second, a filter that denies the flow again gets `ruling`.
  void lift(RequestGrant grant) const;
  void uphold(Refusal ruling) const;
  // The flow ends here, by a refusal or by a failure on the way.
  void refuse(const Refusal& refusal) const;
  // Refuses, and says why, unless the caller is admitted or that is waived or deferred.
  std::optional<Refusal> admit() const;
  // Nothing stands against the flow.
  void allow() const;

 private:
  FlowKind kind_;
  const ConnectionAdmission* admission_;
  const Call* call_;
  StreamInfo& info_;
};

// Whether the caller is admitted, or granted a tunnel, to a host of which nothing is read, not even
// TLS.
bool is_opaque(const ConnectionAdmission& admission);

}  // namespace postern
