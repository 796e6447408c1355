// Notices when the files behind a snapshot change. Their stamps say that they have, through any
// rename or swapped link; inotify says whether a writer still has one open.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/descriptor.hpp"
#include "config/input.hpp"

namespace postern {

class Watcher {
 public:
  // Throws std::runtime_error. Unless it `watches`, it takes no inotify instance, of which a user
  // has few, and sees neither a settled change nor a writer.
  Watcher(std::vector<Input> inputs, bool watches);

  bool is_watching() const { return static_cast<bool>(events_); }

  // What was last read, in place of what was watched before.
  void watch(std::vector<Input> inputs);
  // Whether they differ from what was read, and are as they were at the last call.
  bool has_settled_change();
  bool is_as_read() const { return current() == inputs_; }
  // They count as changed, whatever they are now.
  void forget_stamps();
  // One that has been written to, and not yet closed.
  std::optional<std::filesystem::path> unfinished();

 private:
  std::vector<Input> current() const;
  void read_events();

  Descriptor events_;
  std::map<int, std::filesystem::path> watched_;
  std::set<std::filesystem::path> being_written_;
  std::vector<Input> inputs_;
  std::vector<Input> last_seen_;
};

}  // namespace postern
