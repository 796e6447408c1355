// Whether a caller may reach one host, under one snapshot. The server keeps one for a connection,
// and the offline commands make one for a request.
#pragma once

#include "filters/filter.hpp"

namespace postern {

// Who calls, under what. All that it points to outlives the admissions that are made from it.
struct Applicant {
  std::shared_ptr<const Snapshot> snapshot;
  const Workload* workload;
  WorkloadState* state;  // Null offline.
  Caller caller;
  FilterFactories filters = all_filters();
};

class ConnectionAdmission : public Applicant {
 public:
  // `request` is null while only the connection is known.
  ConnectionAdmission(Applicant applicant, const Authority& authority, bool secure,
                      const Request* request);
  // For judging the same caller and host by other endpoints, with only these filters.
  ConnectionAdmission(const ConnectionAdmission& own, Admission other, FilterFactories judges);

  // Whether one that was made now, for these, would be the same.
  bool is_for(const Authority& authority, bool secure, const Request* request) const;
  bool is_current(const std::shared_ptr<const Snapshot>& latest) const {
    return snapshot == latest && (state == nullptr || state->generation() == generation);
  }
  // Only with an `admission`.
  Context context() const {
    return {*snapshot, *workload, state, caller, *admission, destination.secure, served_by};
  }
  // Why a connection that was dialled under an older admission may not go on under this one.
  std::optional<Refusal> check_addresses_of(const ConnectionAdmission& older) const;

  // Read before anything else of the workload's state, so that no change to that is missed.
  const std::uint64_t generation = state == nullptr ? 0 : state->generation();
  const FilterFactory* served_by;
  Destination destination;
  // The policy does not give the caller this host. That can be lifted, so it is reviewed for each
  // flow, and `admission` then says how the host is read.
  std::optional<Refusal> denial;
  Result<Admission> admission;
  // Those of `filters` that have a part under this admission.
  boost::container::small_vector<const FilterFactory*, 16> chain;

 private:
  Result<Admission> admit_caller();
  void apply_restrictions();
  void choose_chain();

  bool may_be_served_;
};

}  // namespace postern
