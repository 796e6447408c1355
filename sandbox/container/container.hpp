// The backends docker and podman. The container's first process is postern's guest program, which
// makes the same sandbox as the native backend does, from the image's files. That sandbox's user
// namespace belongs to the user, so postern serves and guards it with no privilege.
#pragma once

#include "sandbox/container/engine.hpp"
#include "sandbox/native/backend.hpp"

namespace postern::confine {

class Container final : public Backend {
 public:
  Container(const SandboxSettings& settings, const Plan& plan, const fs::path& run_folder);
  ~Container() override;

  Control& control() override { return *control_; }
  void trust(std::string_view ca_pem) override;
  int run(const FileGuard& guard, const std::function<void()>& when_ready) override;

 private:
  void start_engine(const SandboxSettings& settings, const fs::path& run_folder);
  void await_guest(const Descriptor& listener);

  const Plan& plan_;
  fs::path folder_;  // The guest reads it.
  std::optional<EngineRun> engine_;
  std::optional<Channel> guest_;  // The container ends when this closes.
  std::optional<Control> control_;
  Descriptor terminal_;
};

}  // namespace postern::confine
