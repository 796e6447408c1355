// What the refused and audited records ask for, less what must never be granted.
#pragma once

#include <set>

#include "advisor/suggest/granted.hpp"
#include "advisor/suggest/path_set.hpp"
#include "config/inference.hpp"

namespace postern::suggest {

// What one path of a graphql, mcp, json-rpc or websocket endpoint is asked for.
struct Service {
  Protocol protocol = Protocol::none;
  // By operation type or method: its root fields, tools or prompts.
  std::map<std::string, std::set<std::string>> calls;
  bool wants_all = false;  // Every method and tool of MCP.
};

// What one binary asks of one host and port.
struct Need {
  std::map<std::string, PathSet> paths;               // By method.
  std::map<std::string, Service> services;            // By path.
  std::map<std::string, PathSet::Pattern> downloads;  // By glob.
  std::set<std::string> unread_paths;  // They look like GraphQL or RPC, and the log cannot tell.
  std::map<std::string, std::set<std::string>> pushes;  // By path: the refs, if they are known.
  std::vector<std::pair<std::string, PathSet::Pattern>> chosen;  // Methods, and their paths.
  bool wants_raw_bytes = false;
};

class Needs {
 public:
  using Key = std::pair<std::string, Authority>;  // The binary is empty if it is not known.

  // `inference` is null if the configuration has none, or is not known.
  Needs(const Policy& policy, const InferenceSettings* inference);
  void add(const AuditRecord& record);

  // For what a person has chosen, which is taken as it is.
  Need& of(const Key& key) { return needs_[key]; }
  bool is_chosen = false;

  const std::map<Key, Need>& all() const { return needs_; }
  // What a deny rule has refused there, which a glob must not take in: methods, in lower case,
  // and paths.
  const std::set<std::pair<std::string, std::string>>& denied_at(const Authority& authority) {
    return denied_[authority];
  }
  // Where a GraphQL or RPC request went, or may have. No REST rule may take these in.
  const std::set<std::string>& rpc_paths_at(const Authority& authority) {
    return rpc_paths_[authority];
  }
  // The binaries that `inference.binaries` has refused.
  const std::set<std::string>& model_callers() const { return model_callers_; }
  bool has_forbidden_address(const Authority& authority) const {
    return forbidden_.contains(authority);
  }
  // For the user: what was left out, and why.
  const std::set<std::string>& notes() const { return notes_; }
  void note(const Authority& authority, std::string_view why);

 private:
  // False if the record is not of a model call that was refused for its caller.
  bool add_model_caller(const AuditRecord& record, const Authority& authority);
  bool add_download(const AuditRecord& record, const Key& key, const Result<Admission>& listed,
                    const Target& target);
  // These give the reason for leaving a record out.
  std::optional<std::string> add_request(const AuditRecord& record, const Key& key,
                                         const Result<Admission>& listed);
  std::optional<std::string> add_calls(const AuditRecord& record, const Key& key,
                                       const Selection& own, const std::string& path);

  const Policy& policy_;
  const InferenceSettings* inference_;
  Granted granted_;
  std::optional<Granted> granted_models_;
  std::set<std::string> model_callers_;
  std::map<Authority, std::set<std::string>> rpc_paths_;
  std::map<Key, Need> needs_;
  std::map<Authority, std::set<std::pair<std::string, std::string>>> denied_;
  std::set<Authority> forbidden_;
  std::set<std::string> notes_;
};

// What the policy has for this host and port, for any binary.
Result<Admission> listing_of(const Policy& policy, const Authority& authority);

}  // namespace postern::suggest
