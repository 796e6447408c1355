// taints/ in the state folder: a file for each workload that was ever tainted, and a counter of the
// changes to any of them. All of this blocks, and throws std::runtime_error.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "proxy/taints/change_counter.hpp"
#include "proxy/taints/ledger.hpp"

namespace postern {

class TaintFolder {
 public:
  explicit TaintFolder(const std::filesystem::path& state_dir) : folder_(state_dir / "taints") {}

  // Those that have a file. See WorkloadState::account.
  std::vector<std::string> accounts() const;
  TaintLedger read(std::string_view account) const;
  // When it returns, the result is on the disk and the counter has moved.
  TaintLedger update(std::string_view account, const std::function<void(TaintLedger&)>& edit) const;
  std::unique_ptr<ChangeCounter> open_counter() const;

 private:
  std::filesystem::path file_of(std::string_view account) const;

  std::filesystem::path folder_;
};

}  // namespace postern
