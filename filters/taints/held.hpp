// The taints under which a call is judged.
#pragma once

#include "filters/step.hpp"
#include "filters/taints/state.hpp"

namespace postern {

class HeldTaints {
 public:
  HeldTaints() = default;
  // Those of the state, those that the policies give from the start, and those assumed offline.
  explicit HeldTaints(const Context& context);
  // None for a request that was all sent before they came: it can hold nothing that they guard.
  static HeldTaints binding(const Call& call) {
    return call.request.is_sent ? HeldTaints() : HeldTaints(call);
  }

  const TaintSet& names() const { return names_; }
  // Those that a ceiling's entries must tolerate: it has no say on a taint that it does not name.
  TaintSet known_to(const Policy& ceiling) const;

  // `sentence` ends before the taint's name: "no route for this model tolerates". The one that is
  // named is the first of `among` that is not `tolerated`.
  Refusal refusal(std::string_view sentence, const TaintSet& among,
                  const TaintSet& tolerated = {}) const;
  // Refuses the call, unless a person allows this one request.
  Step refuse_or_ask(const Call& call, Refusal refusal) const;

 private:
  Taints::List saved_;
  TaintSet names_;
  TaintSet starting_;
};

}  // namespace postern
