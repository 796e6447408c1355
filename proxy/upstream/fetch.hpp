// A request of postern's own, with a reply that is small enough to hold.
#pragma once

#include "proxy/upstream/pool.hpp"

namespace postern {

// The call must outlive the task, which has no deadline of its own.
Task<Result<Reply>> fetch(Pool& pool, const HttpCall& call, ConnectionOptions options = {});

}  // namespace postern
