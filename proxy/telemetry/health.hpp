// The reasons for which /readyz fails. Any thread may change them.
#pragma once

#include <map>
#include <mutex>
#include <string>

namespace postern {

class Health {
 public:
  // Each is logged when it begins and when it ends.
  void fail(const std::string& topic, const std::string& cause);
  void recover(const std::string& topic);
  // A line for each. Empty if there is none.
  std::string faults() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::string> faults_;
};

}  // namespace postern
