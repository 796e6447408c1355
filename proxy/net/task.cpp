#include "proxy/net/task.hpp"

#include "base/log.hpp"

namespace postern {

void report_unobserved(const std::exception_ptr& exception) noexcept {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    log_error(error.what());
  }
}

}  // namespace postern
