// What `git.push.own_branches` remembers from one push to the next.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace postern {

// The branches that each account has created, and the commit that it last pushed to each. A branch
// that is at another commit may have been added to, or deleted and made again by somebody else. Any
// thread may use it.
class OwnBranches {
 public:
  struct Branch {
    std::string_view account;
    std::string_view repository;
    std::string_view ref;
  };

  // Nothing if the account did not create it.
  virtual std::optional<std::string> tip_of(const Branch& branch) const = 0;
  virtual void set_tip(const Branch& branch, std::string_view object_id) = 0;
  virtual void forget(const Branch& branch) = 0;

 protected:
  ~OwnBranches() = default;
};

}  // namespace postern
