// The native backend: namespaces on the host's own files. steps.cpp has what happens inside.
#pragma once

#include "sandbox/native/backend.hpp"
#include "sandbox/native/cgroup.hpp"

namespace postern::confine {

class Sandbox final : public Backend {
 public:
  explicit Sandbox(const Plan& plan);
  ~Sandbox() override;

  Control& control() override { return control_; }
  int run(const FileGuard& guard, const std::function<void()>& when_ready) override;

 private:
  Control control_;
  Cgroup cgroup_;
};

}  // namespace postern::confine
