#include "cli/run/uncaught.hpp"

#include <exception>

#include <fcntl.h>

#include "base/text.hpp"
#include "sandbox/native/steps.hpp"

namespace postern {

void report_uncaught_exceptions() {
  static const int screen = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
  static const pid_t own_process = getpid();
  std::set_terminate([] {
    std::string why = "an internal error";
    try {
      if (const auto thrown = std::current_exception()) std::rethrow_exception(thrown);
    } catch (const std::exception& error) {
      why = printable(error.what());
    }
    const std::string line =
        "postern: the proxy has failed, so the command was ended: " + why + "\n";
    // The sandbox's first process inherits this handler, and has closed that descriptor.
    std::string_view rest = line;
    write_all(getpid() == own_process ? screen : STDERR_FILENO, rest);
    _exit(confine::own_failure);
  });
}

}  // namespace postern
