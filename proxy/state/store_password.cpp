#include "proxy/state/store_password.hpp"

#include "proxy/state/secret_source.hpp"

namespace postern {

Task<Result<Secret, std::string>> fetch_store_password(const StoreSettings& store) {
  PlainFetcher fetcher(store.password.value_or(FromText{}));
  const auto fetched = co_await fetcher.fetch();
  if (!fetched) co_return {boost::system::in_place_error, fetched.error()};
  co_return fetched->value.secret;
}

}  // namespace postern
