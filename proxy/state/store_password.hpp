#pragma once

#include "config/store.hpp"
#include "proxy/net/task.hpp"

namespace postern {

// For StoreClient, which asks at each connect.
Task<Result<Secret, std::string>> fetch_store_password(const StoreSettings& store);

}  // namespace postern
