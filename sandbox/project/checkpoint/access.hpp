// Reaching the files of a worktree without following a link, whatever modes a run gave them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

namespace postern::checkpoint {

// Lends the owner rights to files and folders. The modes are put back when this ends.
class BorrowedRights {
 public:
  BorrowedRights() = default;
  BorrowedRights(const BorrowedRights&) = delete;
  BorrowedRights& operator=(const BorrowedRights&) = delete;
  ~BorrowedRights();

  void add(const std::string& path, unsigned rights);

 private:
  std::vector<std::pair<std::string, unsigned>> modes_;
};

// The folder that `path` lies in, for the *at(2) calls.
Descriptor open_parent(std::string_view path);
// After a failure, errno says why.
bool set_mode(const std::string& path, unsigned mode);

}  // namespace postern::checkpoint
