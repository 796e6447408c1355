#include "sandbox/guest/claims.hpp"

#include <algorithm>
#include <climits>

namespace postern::confine {
namespace {

constexpr std::size_t max_waiting_claims = 4096;
constexpr std::size_t max_reason_bytes = 300;

// With `..` in it, a path could fit a pattern that its file does not.
bool could_be_executable(const ClaimedExecutable& one) {
  const std::filesystem::path path = one.path;
  return one.path.size() < PATH_MAX && one.path.find('\0') == std::string::npos &&
         path.is_absolute() && path.has_filename() && path.lexically_normal().native() == one.path;
}

}  // namespace

void Claims::add(std::uint16_t port, Claim claim) {
  if (encode(claim).size() > Claim::max_bytes ||
      claim.executables.size() > Claim::max_executables ||
      !std::ranges::all_of(claim.executables, could_be_executable))
    claim = {.why_unknown = "the guest named no file"};
  claim.why_unknown.resize(std::min(claim.why_unknown.size(), max_reason_bytes));
  const std::lock_guard lock(mutex_);
  std::erase_if(waiting_, [&](const auto& one) { return one.first == port; });
  if (waiting_.size() == max_waiting_claims) waiting_.pop_front();
  waiting_.emplace_back(port, std::move(claim));
}

Claim Claims::take(std::uint16_t port) {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(waiting_, [&](const auto& one) { return one.first == port; });
  if (found == waiting_.end()) return {.why_unknown = "it does not come from the guest"};
  Claim claim = std::move(found->second);
  waiting_.erase(found);
  return claim;
}

}  // namespace postern::confine
