// A socket belongs to the network namespace that it was made in, and postern cannot enter the
// sandbox's. So the sandbox's first process makes them, and postern binds or connects them.
#pragma once

#include <mutex>

#include "sandbox/native/channel.hpp"

namespace postern::confine {

// Outside. Any thread may use it.
class SocketMaker {
 public:
  explicit SocketMaker(Descriptor channel) : channel_(channel.release()) {}

  // A non-blocking TCP socket. None if the sandbox has ended, or lacks that family.
  Descriptor make(int family);

 private:
  std::mutex mutex_;
  Channel channel_;
};

// Inside: answers one request. False once postern has closed its end.
bool make_requested_socket(const Channel& requests);

}  // namespace postern::confine
