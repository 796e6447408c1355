// How much a source may have decoded or parsed on one worker before the sockets, and so the other
// sources, get their turn. A few bytes on the wire can inflate to any amount of work.
#pragma once

#include <map>

#include "policy/address.hpp"
#include "proxy/net/task_group.hpp"

namespace postern {

class WorkerTurns {
 public:
  // A flow's place in its source's line, which it leaves when it is destroyed.
  struct Place : boost::intrusive::list_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    Signal* woken = nullptr;
  };

  // If not, `woken` is notified in a later turn.
  bool has_turn(const IpAddress& source, Place& place, Signal& woken);
  void spend(const IpAddress& source, std::size_t bytes);

 private:
  struct Source {
    std::size_t spent = 0;
    boost::intrusive::list<Place, boost::intrusive::constant_time_size<false>> line;
  };

  Task<> pass_turns();

  std::map<IpAddress, Source> sources_;
  bool is_passing_ = false;
  TaskGroup tasks_;
};

}  // namespace postern
