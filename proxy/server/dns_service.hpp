// A worker's share of the workloads' DNS.
#pragma once

#include "proxy/server/connection.hpp"

namespace postern {

Task<> serve_dns_over_tcp(Worker& worker, Accepted accepted);

}  // namespace postern
