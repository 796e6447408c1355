// A person's view of taints, and their changes, whether or not a server is running. Servers take
// them in by themselves. All of this blocks, and throws std::runtime_error.
#pragma once

#include "config/settings.hpp"
#include "proxy/store/client.hpp"
#include "proxy/taints/folder.hpp"

namespace postern {

class TaintEditor {
 public:
  TaintEditor(const Settings& settings, StoreClient::FetchPassword fetch_password);
  ~TaintEditor();

  // From the state folder and, if there is one, the store.
  TaintLedger read(const std::string& account);
  void clear(const std::string& account, const std::string& name, const std::string& user);
  // Under the taints that are held now.
  void open_port(const std::string& account, std::uint16_t port);

 private:
  struct Store;

  TaintLedger exchange(const std::string& account, const std::vector<TaintChange>& changes);

  TaintFolder folder_;
  std::unique_ptr<Store> store_;  // Null without `store`.
};

}  // namespace postern
