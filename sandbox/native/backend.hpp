// What enforces a plan, from outside. Failures throw std::runtime_error.
#pragma once

#include <functional>

#include "sandbox/native/steps.hpp"

namespace postern::confine {

// Making one may copy this process, so it must come before any other thread, and before secrets
// are fetched.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  // Nothing that ran in it is left afterwards.
  virtual ~Backend() = default;

  // These three are called in this order. The sockets are in that of ProxySocket.
  virtual std::vector<Descriptor> take_sockets() = 0;
  virtual void trust(std::string_view ca_pem) = 0;
  // Gives the command this process's standard input and output, and returns its wait status.
  // `when_ready` is called just before the command starts, and may throw to keep it from that.
  virtual int run(const FileGuard& guard, const std::function<void()>& when_ready) = 0;

  // For any thread. It makes run() return, or throw.
  virtual void end() const = 0;
  virtual pid_t first_process() const = 0;
};

}  // namespace postern::confine
