// Questions and answers as they are saved, and as they cross the control socket.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "filters/approvals/model.hpp"

namespace postern::approvals {

// One workload's side of the `approvals` command.
struct Listing {
  std::string workload;
  std::string account;
  std::string project;
  bool is_on = true;
  std::vector<std::string> policy_files;
  std::vector<Question> questions;
  std::vector<Answer> grants;
};

// The argument of each command.
struct Order {
  std::string workload;
  std::string id;             // Of a question or a grant,
  std::vector<Scope> scopes;  // or else what to grant.
  Answer::Kind kind = Answer::Kind::timed;
  std::uint64_t milliseconds = 0;
  std::string reason;
  bool without_grants = false;  // In a listing.
};

// What a person has done, for the audit log.
struct Event {
  std::string answer;  // "allow", "deny" or "revoke".
  Answer what;
  std::uint64_t uid = 0;
  Time given;
};

// These are for Question, Answer and the three above. One line, with the format's version.
template <class T>
std::string to_json(const T& value);
// Nothing if it is damaged, or of another version.
template <class T>
std::optional<T> from_json(std::string_view text);

// "once", "for", "always" or "denied".
std::string_view name_of(Answer::Kind kind);
// RFC 3339.
std::string format_time(Time time);

}  // namespace postern::approvals
