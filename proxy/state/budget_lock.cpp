#include "proxy/state/budget_lock.hpp"

#include <random>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/files.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono;

constexpr seconds longest_wait{2};

[[noreturn]] void fail(std::string_view what, const fs::path& file) {
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", what, file.string()));
}

// Unlike a pid, it is the same in every namespace, and is never used again. JSON holds it exactly.
std::int64_t random_holder_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::int64_t>(1, std::int64_t{1} << 52)(source);
}

struct flock range_of(std::int64_t start, std::int64_t length) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
}

}  // namespace

BudgetLock::BudgetLock(const fs::path& file) : own_id_(random_holder_id()) {
  fs::create_directories(file.parent_path());
  descriptor_ = Descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  auto own = range_of(own_id_, 1);
  if (!descriptor_ || fcntl(descriptor_.get(), F_OFD_SETLK, &own) != 0) fail("lock", file);
}

bool BudgetLock::is_locked(std::int64_t start, std::int64_t length) const {
  auto range = range_of(start, length);
  return fcntl(descriptor_.get(), F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

// The turn is byte 0, which is no process's id.
void BudgetLock::wait_for_turn() {
  const auto deadline = steady_clock::now() + (is_stuck_ ? seconds(0) : longest_wait);
  while (true) {
    auto turn = range_of(0, 1);
    is_stuck_ = fcntl(descriptor_.get(), F_OFD_SETLK, &turn) != 0;
    if (!is_stuck_ || steady_clock::now() >= deadline) return;
    std::this_thread::sleep_for(milliseconds(1));
  }
}

void BudgetLock::end_turn() {
  auto turn = range_of(0, 1);
  turn.l_type = F_UNLCK;
  fcntl(descriptor_.get(), F_OFD_SETLK, &turn);
}

BudgetTransaction::BudgetTransaction(fs::path file)
    : file_(std::move(file)),
      draft_name_(fmt::format("{}.draft-{:x}", file_.string(), random_holder_id())),
      draft_(open(draft_name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
  if (!draft_) fail("write", file_);
  const std::string prefix = file_.filename().string() + ".draft-";
  const fs::path own = fs::path(draft_name_).filename();
  for (const auto& entry : fs::directory_iterator(file_.parent_path())) {
    const fs::path name = entry.path().filename();
    if (name != own && name.native().starts_with(prefix)) fs::remove(entry);
  }
}

BudgetTransaction::~BudgetTransaction() { unlink(draft_name_.c_str()); }

bool BudgetTransaction::commit(std::string_view content) {
  if (!write_all(draft_.get(), content) || fchmod(draft_.get(), 0600) != 0 ||
      fsync(draft_.get()) != 0) {
    fail("write", file_);
  }
  if (rename(draft_name_.c_str(), file_.c_str()) == 0) return true;
  if (errno != ENOENT) fail("write", file_);
  return false;
}

}  // namespace postern
