// One container of Docker's or Podman's, through its command line. Failures throw
// std::runtime_error.
#pragma once

#include "config/sandbox.hpp"
#include "sandbox/container/volumes.hpp"

namespace postern::confine {

fs::path find_engine(BackendKind kind);

class EngineRun {
 public:
  // `entry` is the guest program and its arguments. The engine's messages go to `log`.
  EngineRun(const SandboxSettings& settings, const std::vector<Volume>& volumes,
            const std::vector<std::string>& entry, fs::path log);
  EngineRun(const EngineRun&) = delete;
  EngineRun& operator=(const EngineRun&) = delete;
  // Waits until the engine has removed the container, which must be ending.
  ~EngineRun();

  // It is readable once the engine has ended.
  int descriptor() const { return process_.get(); }
  // What the engine then had to say, with advice.
  std::string failure() const;

 private:
  std::string name_;
  std::string image_;
  fs::path log_;
  pid_t id_;
  Descriptor process_;
};

// The guest program and the sandbox's first process.
constexpr unsigned own_processes_in_container = 2;

}  // namespace postern::confine
