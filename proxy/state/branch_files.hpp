// Who created each branch.
#pragma once

#include "filters/git/own_branches.hpp"
#include "proxy/state/record_folder.hpp"

namespace postern {

class BranchFiles final : public OwnBranches {
 public:
  explicit BranchFiles(const std::filesystem::path& folder)
      : records_(folder, "a branch that is pushed cannot be changed again") {}

  std::optional<std::string> tip_of(const Branch& branch) const override {
    return records_.get({branch.account, branch.repository, branch.ref});
  }
  void set_tip(const Branch& branch, std::string_view object_id) override {
    records_.put({branch.account, branch.repository, branch.ref}, object_id);
  }
  void forget(const Branch& branch) override {
    records_.erase({branch.account, branch.repository, branch.ref});
  }

 private:
  RecordFolder records_;
};

}  // namespace postern
