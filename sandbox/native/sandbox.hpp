// A sandbox, from outside. steps.cpp has what happens inside. Failures throw std::runtime_error.
#pragma once

#include <functional>

#include "sandbox/native/steps.hpp"

namespace postern::confine {

class Sandbox {
 public:
  // Copies this process, so it must come before any other thread, and before secrets are fetched.
  explicit Sandbox(const Plan& plan);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  // Nothing that ran in it is left afterwards.
  ~Sandbox();

  // These three are called in this order. The sockets are in that of ProxySocket.
  std::vector<Descriptor> take_sockets();
  void trust(std::string_view ca_pem);
  // Gives the command this process's standard input and output, and returns its wait status.
  // `when_ready` is called just before the command starts, and may throw to keep it from that.
  int run(const FileGuard& guard, const std::function<void()>& when_ready);

  // For any thread. It makes run() return, or throw.
  void end() const;
  pid_t first_process() const { return first_process_; }

 private:
  Sandbox(const Plan& plan, std::pair<Channel, Channel> ends);

  pid_t first_process_;
  Channel channel_;
  Descriptor signals_;
};

}  // namespace postern::confine
