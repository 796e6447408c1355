// Access tokens from an OAuth 2 token endpoint, over the same upstream code as any request.
#pragma once

#include "proxy/state/secret_source.hpp"

namespace postern {

class Pool;

// What the fetchers of one loop share. It outlives them.
struct Oauth2Context {
  Pool& pool;
  std::filesystem::path state_dir;
  // Refresh tokens that were sent, and whose replacements are lost if nobody waits for the answer.
  int open_refreshes = 0;
};

std::unique_ptr<Fetcher> make_oauth2_fetcher(const FromOauth2& source, Oauth2Context& context);

}  // namespace postern
