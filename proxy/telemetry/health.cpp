#include "proxy/telemetry/health.hpp"

#include "base/log.hpp"

namespace postern {

void Health::fail(const std::string& topic, const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (faults_.insert_or_assign(topic, cause).second) log_warning(topic + ": " + cause);
}

void Health::recover(const std::string& topic) {
  const std::lock_guard lock(mutex_);
  if (faults_.erase(topic) > 0) log_info(topic + ": working again");
}

std::string Health::faults() const {
  const std::lock_guard lock(mutex_);
  std::string text;
  for (const auto& [topic, cause] : faults_)
    text.append(topic).append(": ").append(cause).append("\n");
  return text;
}

}  // namespace postern
