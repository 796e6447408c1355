// Tells a branch that somebody has added to from one that was deleted and made again, by asking the
// origin about its history (gitprotocol-v2).
#pragma once

#include "filters/credentials/substitution.hpp"
#include "filters/filter.hpp"

namespace postern::git {

class HistoryCheck {
 public:
  // The workload left the branch at `pushed`, and it is now at `current`.
  HistoryCheck(std::string pushed, std::string current)
      : pushed_(std::move(pushed)), current_(std::move(current)) {}

  // For `prepare`. It asks with the push's own Authorization, and continues once it knows.
  Step run(const Call& call, Attempt& attempt);
  // Whether it still holds `pushed`, and not by way of the default branch, as every new branch does
  // after a merge. False if the origin does not say.
  bool is_same_branch() const { return is_same_branch_; }

 private:
  enum class State : std::uint8_t { in_branch, default_branch, in_default_branch, done };

  Step authenticate(const Call& call, Attempt& attempt);
  std::string question() const;
  State read_answer(std::string_view body);

  std::string pushed_;
  std::string current_;
  std::string default_tip_;
  State state_ = State::in_branch;
  Substitution credentials_;
  std::optional<Request> head_;
  Future<Result<Reply>> answer_;
  bool is_same_branch_ = false;
};

}  // namespace postern::git
