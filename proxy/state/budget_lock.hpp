// How processes share budgets.json. Everything here blocks, and throws std::system_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/descriptor.hpp"

namespace postern {

// budgets.lock. Each process locks one byte of it, at its own id, for as long as it lives.
class BudgetLock {
 public:
  explicit BudgetLock(const std::filesystem::path& file);

  std::int64_t own_id() const { return own_id_; }
  // Both are about other processes.
  bool is_alive(std::int64_t id) const { return is_locked(id, 1); }
  bool is_shared() const { return is_locked(0, 0); }

  // Writers take turns, so that they seldom abort each other. One that has waited for long goes on
  // without, since the holder may be stopped.
  void wait_for_turn();
  void end_turn();

 private:
  bool is_locked(std::int64_t start, std::int64_t length) const;

  Descriptor descriptor_;
  std::int64_t own_id_;
  bool is_stuck_ = false;
};

// An optimistic transaction: begin it, read the file, and commit new content. Each begins by
// removing the drafts of all others, whose commits then fail. So no update is lost, even to a
// process that is stopped half way and continued later.
class BudgetTransaction {
 public:
  explicit BudgetTransaction(std::filesystem::path file);
  BudgetTransaction(const BudgetTransaction&) = delete;
  BudgetTransaction& operator=(const BudgetTransaction&) = delete;
  ~BudgetTransaction();

  // False if another has begun since. After a crash the file is either as it was, or whole.
  bool commit(std::string_view content);

 private:
  std::filesystem::path file_;
  std::string draft_name_;
  Descriptor draft_;
};

}  // namespace postern
