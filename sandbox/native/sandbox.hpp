// A sandbox, from outside. steps.cpp has what happens inside. Failures throw std::runtime_error.
#pragma once

#include "sandbox/native/backend.hpp"

namespace postern::confine {

class Sandbox final : public Backend {
 public:
  explicit Sandbox(const Plan& plan);
  ~Sandbox() override;

  std::vector<Descriptor> take_sockets() override;
  void trust(std::string_view ca_pem) override;
  int run(const FileGuard& guard, const std::function<void()>& when_ready) override;
  void end() const override;
  pid_t first_process() const override { return first_process_; }

 private:
  Sandbox(const Plan& plan, std::pair<Channel, Channel> ends);

  pid_t first_process_;
  Channel channel_;
  Descriptor signals_;
};

}  // namespace postern::confine
