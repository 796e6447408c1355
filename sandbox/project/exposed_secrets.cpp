#include "sandbox/project/exposed_secrets.hpp"

#include "config/credential.hpp"
#include "config/store.hpp"
#include "sandbox/native/installation.hpp"

namespace postern {
namespace {

struct Collector {
  SecretSources found;

  void operator()(const FromText& /*source*/) {}
  void operator()(const FromLogin& /*source*/) {}
  void operator()(const FromEnv& source) { found.variables.push_back(source.variable); }
  void operator()(const FromFile& source) { found.files.push_back(source.path); }
  void operator()(const FromCommand& source) {
    if (const auto program = confine::find_program(source.arguments.front()))
      found.programs.push_back(*program);
    // As in `sh token.sh`.
    for (const auto& word : source.arguments) {
      std::error_code absent;
      if (std::filesystem::is_regular_file(source.folder / word, absent))
        found.programs.push_back(source.folder / word);
    }
  }
  void operator()(const FromAwsProcess& source) { (*this)(source.command); }
  void operator()(const PlainSource& source) { std::visit(*this, source); }
  void operator()(const FromOauth2& source) {
    add({source.client_id, source.client_secret, source.refresh_token});
  }
  void operator()(const FromAws& source) {
    add({source.access_key_id, source.secret_access_key, source.session_token});
  }

  void add(std::initializer_list<std::optional<PlainSource>> sources) {
    for (const auto& source : sources) {
      if (source) (*this)(*source);
    }
  }
};

}  // namespace

SecretSources secret_sources(const Settings& settings) {
  Collector collector;
  for (const auto& credential : settings.credentials) std::visit(collector, credential->from);
  if (settings.store) collector.add({settings.store->password});
  return collector.found;
}

}  // namespace postern
