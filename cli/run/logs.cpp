#include "cli/run/logs.hpp"

#include <array>
#include <ctime>

#include <fcntl.h>
#include <fmt/core.h>

namespace postern {
namespace {

namespace fs = std::filesystem;

std::string now_as(const char* format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, gmtime_r(&now, &parts))};
}

}  // namespace

fs::path new_audit_log(const fs::path& state_dir) {
  return state_dir / "logs" / fmt::format("{}-{}.jsonl", now_as("%Y%m%dT%H%M%SZ"), getpid());
}

DivertedErrors::DivertedErrors(const fs::path& file)
    : screen_(confine::must_open(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "keep standard error")) {
  const Descriptor opened = confine::must_open(
      open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), "open", file);
  dup2(opened.get(), STDERR_FILENO);
}

DivertedErrors::~DivertedErrors() { dup2(screen_.get(), STDERR_FILENO); }

}  // namespace postern
