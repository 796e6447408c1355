// What is known of a request, a tunnel or a message: for its audit record, the metrics and
// `postern explain`. Never a secret, a header's value or a body.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <boost/container/small_vector.hpp>

#include "filters/metric.hpp"
#include "policy/refusal.hpp"
#include "policy/verdict.hpp"

namespace postern {

enum class Decision : std::uint8_t { allow, deny, audit };
std::string_view name_of(Decision decision);

// A field of the audit record that a filter brings. Its name is a constant.
struct AuditField {
  using Value = std::variant<std::string, std::uint64_t, bool, std::vector<std::string>>;
  std::string_view name;
  Value value;
};

// What a filter adds to a counter of its own when the exchange ends. It also gets `workload`.
struct MetricIncrement {
  struct Label {
    std::string_view name;
    std::string value;
    bool is_chosen_by_workload = false;  // Then the number of its values is capped.
  };
  const Metric* metric;
  boost::container::small_vector<Label, 3> labels;
  std::uint64_t amount = 1;
};

class FilterFactory;

// Allows one request that the policy has no rule for. See FilterFactory::grants.
struct RequestGrant {
  const FilterFactory* filter;
  const Endpoint* endpoint = nullptr;  // The request is recorded under its entry, if there is one.
  AddressRule addresses;               // In place of the admission's. By default, public ones.
};

// What a denial can hope for, if it is deferred.
enum class Prospect : std::uint8_t {
  none,
  question,  // A person would be asked, and the flow refused meanwhile.
  hold,      // It would wait for the answer.
  grant,     // The caller has been granted something at this host.
};

class StreamInfo;

// A refusal that a grant could lift. While it is deferred the other filters authorize the flow, and
// then it goes to a Review.
struct Denial {
  enum class Kind : std::uint8_t {
    entry,      // No entry gives the caller this host.
    rule,       // No method and path rule allows it.
    operation,  // No rule allows what its body asks for.
    limit,      // It is past another limit, such as a list of refs.
    ask,        // An ask rule fits.
    exception,  // It can be lifted for one request only.
  };
  Kind kind;
  std::string detail;  // Tells apart those of one kind, which are lifted separately.
  Refusal refusal;

  // The Decider fills these in.
  const FilterFactory* reviewer = nullptr;
  Prospect prospect = Prospect::none;
  std::shared_ptr<const StreamInfo> before;  // For the first: what was known when it was made.
  bool had_read_body = false;
};

// Which denials can be deferred just now.
enum class Deferring : std::uint8_t { none, exceptions, all };

class StreamInfo {
 public:
  // Filters write these, in any hook.
  Verdict verdict;
  std::string_view protocol = "http";
  std::string_view method;  // Where it is not the request's own, as for a message.
  std::string path;         // As it was judged.
  std::string operation;
  std::vector<MetricIncrement> increments;

  void set_field(std::string_view name, AuditField::Value value);
  // False if the list has it already.
  bool add_to_list(std::string_view name, std::string_view item);

  const std::vector<AuditField>& fields() const { return fields_; }
  // Empty unless the field is there, and is a text.
  std::string_view text_of(std::string_view name) const;
  // The key of the entry that decided, or nothing.
  std::string_view policy() const;

  // Filters only read these. It is `deny` until the driver has allowed the flow.
  Decision decision() const { return decision_; }
  // Why it was refused, would have been but for a waiver, or failed on the way.
  const std::optional<Refusal>& refusal() const { return refusal_; }
  // What has lifted a denial of this request.
  const std::optional<RequestGrant>& grant() const { return grant_; }
  // Those that were deferred, and whether a review has yet to lift some of them.
  const std::vector<Denial>& denials() const { return denials_; }
  bool awaits_review() const { return lifted_ < denials_.size(); }

 private:
  friend class Decider;

  std::vector<AuditField> fields_;
  Decision decision_ = Decision::deny;
  std::optional<Refusal> refusal_;
  std::optional<RequestGrant> grant_;
  std::vector<Denial> denials_;
  std::uint8_t lifted_ = 0;
  Deferring deferring_ = Deferring::none;
  std::shared_ptr<const Refusal> ruling_;
};

}  // namespace postern
