// Questions to a person, and the answers.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "filters/stream_info.hpp"
#include "policy/glob.hpp"

namespace postern::approvals {

using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::milliseconds>;
Time now();

constexpr std::string_view tunnel_method = "CONNECT";
constexpr std::string_view every_path = "/**";
// Stands for each operation that can be parsed. A workload's parentheses are percent-encoded.
constexpr std::string_view any_operation = "(any)";

// The name of a denial, by which a grant lifts it: "rule", or "limit:push refs/heads/main".
std::string topic_of(Denial::Kind kind, std::string_view detail = {});
bool is_of_kind(std::string_view topic, Denial::Kind kind);

// Some of a workload's requests, as one allow rule would describe them.
struct Scope {
  std::string binary;  // Empty for every one.
  std::string host;
  std::uint16_t port = 0;
  std::string method;  // "*" for every one but a tunnel's.
  std::string path;
  bool is_glob = false;
  std::string protocol = "rest";
  std::vector<std::string> operations;  // If there are any, a request may have only these.
};

// One flow that was denied, or an agent's proposal. Only the last three members ever change.
struct Question {
  std::string id;
  std::string key;  // Equal for like ones.
  std::string workload;
  std::string project;
  // Where --always writes. There is no policy if other workloads share it.
  std::vector<std::string> policy_files;
  std::string config_file;

  std::string binary;
  std::vector<std::string> ancestors;
  std::string host;
  std::uint16_t port = 0;
  std::string method;
  std::vector<std::string> other_methods;  // That it amounts to, as by an override or an upgrade.
  std::string path;
  std::string query;
  std::string protocol;
  std::vector<std::string> operations;
  std::string arguments;
  bool is_exact = false;  // Its operations say too little to be granted without their arguments.
  std::vector<std::string> credentials;
  std::string reason;
  std::string message;
  bool is_proposal = false;  // Then `message` is the agent's own.

  std::vector<std::string> topics;  // What stands against it.
  // What an answer for a time opens. Without any, that is the same request again.
  std::vector<Scope> scopes;
  // Equal for the same request. Empty if the body could not be read.
  std::string fingerprint;
  // Of the push that it is a part of, and whether it only leads up to that.
  std::string push;
  bool is_prelude = false;

  Time first;
  std::uint64_t count = 1;
  Time last;
  Time held_until;  // In a listing, if a request is waiting for the answer.

  bool has(Denial::Kind kind) const;
  bool is_once_only() const { return has(Denial::Kind::exception); }
  bool can_be_once() const { return !fingerprint.empty(); }
  bool can_be_timed() const { return !is_once_only() && (can_be_once() || !scopes.empty()); }
};

struct Answer {
  enum class Kind : std::uint8_t {
    timed,
    once,
    always,  // The policy has the rule, so this is only a note.
    denied,
  };

  std::string id;  // Its question's, if it had one.
  Kind kind = Kind::timed;
  Question about;  // For a URL, no more than says which.
  std::vector<std::string> topics;
  std::vector<Scope> scopes;  // Without any, it is for the request that was asked about.
  Time expires;
  std::string user;
  std::string reason;  // A person's, for a denial.
  bool is_spent = false;

  // These are not saved.
  std::vector<std::optional<Glob>> globs;  // For each scope.
  std::optional<std::uint64_t> spent_by;   // The call, if it is this process's.

  void compile();
  bool is_grant() const { return kind == Kind::timed || kind == Kind::once; }
  // Whether this grant lifts one of the flow's denials, if it is neither spent nor expired.
  bool lifts(const Question& flow, std::string_view topic) const;
};

}  // namespace postern::approvals
