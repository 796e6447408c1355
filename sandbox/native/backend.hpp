// What enforces a plan, from outside. Failures throw std::runtime_error.
#pragma once

#include <functional>
#include <set>

#include "sandbox/native/control.hpp"

namespace postern::confine {

class Claims;

// Making one may copy this process, so it must come before any other thread, and before secrets
// are fetched.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  // Nothing that ran in it is left afterwards.
  virtual ~Backend() = default;

  // Of the sandbox whose network the proxy serves.
  virtual Control& control() = 0;
  // Null where the host sees the callers itself.
  virtual Claims* claims() { return nullptr; }

  virtual void trust(std::string_view ca_pem) { control().channel().send(Word::trust, ca_pem); }
  // Says which ports are forwarded from now on, where that takes more than the control's network.
  virtual void forward(const std::set<std::uint16_t>& /*publish*/,
                       const std::set<std::uint16_t>& /*host_ports*/) {}
  // Gives the command this process's standard input and output, and returns its wait status.
  // `when_ready` is called just before the command starts, and may throw to keep it from that.
  virtual int run(const FileGuard& guard, const std::function<void()>& when_ready) = 0;
};

}  // namespace postern::confine
