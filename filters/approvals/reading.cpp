#include "filters/approvals/reading.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "filters/detached_chain.hpp"

namespace postern::approvals {
namespace {

constexpr std::size_t max_bytes_on_worker = std::size_t{16} << 10;
constexpr std::size_t copied_slice_bytes = std::size_t{256} << 10;

bool is_of_body(const ReviewedFlow& flow) {
  return flow.message == nullptr && !flow.operation.is_known;
}

// A compressed body that nobody has looked into may inflate to all that is decoded.
std::size_t weight_to_read(const ReviewedFlow& flow) {
  const std::size_t size = content_of(flow).size();
  const Call& call = flow.call;
  if (size == 0 || !is_of_body(flow) || !call.request.headers.has("content-encoding")) return size;
  return call.body.inflated_bytes == 0 ? std::max(size, Endpoint::default_max_body_bytes)
                                       : call.body.weight();
}

}  // namespace

// A body is too large to copy on the worker, so it is lent for as long as the driver waits. The
// other thread copies it in slices, and the worker waits for one at most when it takes it back.
struct Reading::Job {
  void take_back() {
    is_taken_back = true;
    const std::lock_guard after_the_slice(mutex);
  }

  void run() try {
    own.reserve(lent.size());
    while (own.size() < lent.size()) {
      const std::lock_guard lock(mutex);
      if (is_taken_back) return;
      own += lent.substr(own.size(), copied_slice_bytes);
    }
    result = reader(std::exchange(own, {}));
  } catch (...) {
    failure = std::current_exception();
  }

  ContentReader reader;
  std::string_view lent;
  std::string own;
  std::mutex mutex;
  std::atomic<bool> is_taken_back = false;
  std::optional<Operations> result;
  std::exception_ptr failure;
};

Reading::Reading(const ReviewedFlow& flow)
    : authorization_(flow.info.denials().front().before), was_whole_(flow.call.body.is_whole) {
  const std::size_t weight = weight_to_read(flow);
  if (!flow.is_live || weight <= max_bytes_on_worker) {
    result_ = reader_for(flow)(content_of(flow));
    note_limited_arguments(flow.call.selection, *result_);
    return;
  }
  job_ = std::make_shared<Job>();
  job_->reader = reader_for(flow);
  if (is_of_body(flow)) {
    job_->lent = content_of(flow);
  } else {
    job_->own = content_of(flow);
  }
  done_ = flow.call.exchange.compute(
      [weak = std::weak_ptr(job_)] {
        if (const auto job = weak.lock()) job->run();
      },
      working_bytes(weight));
  on_abandoned_.emplace(done_->cancellation(), [job = job_] { job->take_back(); });
}

Reading::~Reading() {
  if (done_) done_->abandon();
}

bool Reading::is_of(const ReviewedFlow& flow) const {
  return authorization_ == flow.info.denials().front().before &&
         was_whole_ == flow.call.body.is_whole;
}

const Operations* Reading::result(const ReviewedFlow& flow) {
  if (!result_ && done_->is_done()) {
    if (job_->failure) std::rethrow_exception(job_->failure);
    result_ = std::move(job_->result).value();
    note_limited_arguments(flow.call.selection, *result_);
  }
  return result_ ? &*result_ : nullptr;
}

// Only the source's own work is ahead, and its share of memory bounds that.
Wait Reading::wait(const ReviewedFlow& flow) const {
  return {done_, std::chrono::hours(1), flow.info.denials().back().refusal};
}

}  // namespace postern::approvals
