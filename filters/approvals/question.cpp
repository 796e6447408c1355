#include "filters/approvals/question.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/approvals/operations.hpp"
#include "filters/credentials/sigv4.hpp"
#include "filters/rest/overrides.hpp"
#include "filters/upgrade/messages.hpp"

namespace postern::approvals {
namespace {

using Kind = Denial::Kind;

constexpr std::size_t max_shown_bytes = 4000;
constexpr std::size_t max_operations = 64;
constexpr std::string_view discovery_path = "/info/refs";
constexpr std::string_view receive_pack = "/git-receive-pack";
constexpr std::string_view upload_pack = "/git-upload-pack";

// No two lists of parts have the same text.
class Digest {
 public:
  Digest& add(std::string_view part) {
    text_.append(std::to_string(part.size())).append(":").append(part);
    return *this;
  }
  Digest& add(const std::vector<std::string>& parts) {
    add(std::to_string(parts.size()));
    for (const std::string& part : parts) add(part);
    return *this;
  }
  std::string hex() const { return sigv4::sha256_hex(text_); }

 private:
  std::string text_;
};

Digest digest_of_caller(const Question& question) {
  return Digest().add(question.binary).add(question.host).add(std::to_string(question.port));
}

std::string shown(std::string_view text) {
  if (text.size() <= max_shown_bytes) return printable(text);
  return fmt::format("{} ({} more bytes are not shown)", printable(text.substr(0, max_shown_bytes)),
                     text.size() - max_shown_bytes);
}

void add_once(std::vector<std::string>& items, std::string item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(std::move(item));
}

std::vector<std::string> other_methods_of(const ReviewedFlow& flow) {
  std::vector<std::string> methods;
  if (flow.message != nullptr || flow.call.served_by != nullptr) return methods;
  if (flow.call.request.is_upgrade && !selects_websocket(flow.call)) methods.emplace_back("POST");
  for (Override& one : overrides_in_head(flow.call.request)) {
    std::ranges::transform(one.method, one.method.begin(), [](char c) { return std::toupper(c); });
    add_once(methods, std::move(one.method));
  }
  for (const Denial& denial : flow.info.denials()) {
    if (denial.kind == Kind::rule && !denial.detail.empty()) add_once(methods, denial.detail);
  }
  return methods;
}

// git's smart protocol takes several requests for one fetch or push.
struct GitRequest {
  std::string repository;
  std::string_view service;
};

std::optional<GitRequest> git_request_of(const Question& question) {
  const std::string& path = question.path;
  for (const std::string_view service : {receive_pack, upload_pack}) {
    if (question.method == "POST" && path.ends_with(service))
      return GitRequest{path.substr(0, path.size() - service.size()), service};
    if (question.method == "GET" && path.ends_with(discovery_path) &&
        question.query == fmt::format("service={}", service.substr(1)))
      return GitRequest{path.substr(0, path.size() - discovery_path.size()), service};
  }
  return std::nullopt;
}

void note_push(Question& question) {
  const auto git = git_request_of(question);
  const bool is_discovery = question.method == "GET";
  if (!git || git->service != receive_pack || !question.other_methods.empty() ||
      (!is_discovery && question.protocol != "git"))
    return;
  question.protocol = "git";
  question.push = digest_of_caller(question).add(git->repository).hex();
  // Before a large push, git sends an empty one.
  question.is_prelude = is_discovery || question.operations.empty();
}

class Scopes {
 public:
  explicit Scopes(Question& question) : question_(question) {}

  void add(std::string_view method, std::string path, std::vector<std::string> operations = {}) {
    question_.scopes.push_back({question_.binary, question_.host, question_.port,
                                std::string(method), std::move(path), false, question_.protocol,
                                std::move(operations)});
  }

  void add_git(const GitRequest& git) {
    question_.protocol = "git";
    // Where the refs are all that is in question, the topics name them.
    const bool names_refs = std::ranges::all_of(
        question_.topics, [](const std::string& topic) { return is_of_kind(topic, Kind::limit); });
    add("POST", git.repository + std::string(git.service),
        names_refs ? std::vector<std::string>() : question_.operations);
    if (!question_.has(Kind::entry) && !question_.has(Kind::rule)) return;
    add("GET", git.repository + std::string(discovery_path));
    if (question_.method == "GET") add_once(question_.topics, topic_of(Kind::rule));
  }

  void add_mcp(bool is_named) {
    const auto session = mcp_session_operations();
    const bool opens = std::ranges::count(session, question_.operations.front()) > 0;
    std::vector<std::string> operations;
    if (!opens) operations = question_.operations;
    if (!opens && !question_.has(Kind::entry) && !question_.has(Kind::rule))
      return add("POST", question_.path, std::move(operations));
    if (question_.has(Kind::ask))
      return add(question_.method, question_.path, question_.operations);
    // Where the endpoint's rules are what is lacking, each tool is a question of its own.
    if (opens && (!is_named || !question_.has(Kind::operation))) {
      operations.emplace_back(any_operation);
    } else {
      operations.insert(operations.end(), session.begin(), session.end());
    }
    add("POST", question_.path, std::move(operations));
    add("GET", question_.path, {"(stream)"});
    add("DELETE", question_.path, {"(end)"});
  }

 private:
  Question& question_;
};

}  // namespace

Question describe(const ReviewedFlow& flow) {
  const Call& call = flow.call;
  Question question{.binary = call.caller.binary,
                    .host = call.admission.authority.host,
                    .port = call.admission.authority.port};
  for (const Denial& denial : flow.info.denials())
    question.topics.push_back(topic_of(denial.kind, denial.detail));
  if (call.kind == FlowKind::tunnel || call.admission.mode == Admission::Mode::opaque) {
    question.method = tunnel_method;
    question.protocol = "tcp";
    question.fingerprint = digest_of_caller(question).hex();
    return question;
  }
  question.method = flow.message != nullptr ? websocket_text_method : call.request.method;
  question.other_methods = other_methods_of(flow);
  question.path = call.target.path;
  question.query = shown(cut(call.request.target, '?').second);
  Operations read = operations_of(flow);
  question.protocol = std::move(read.protocol);
  question.arguments = shown(read.arguments);
  if (read.identity) {
    question.fingerprint = digest_of_caller(question)
                               .add(call.secure ? "https" : "http")
                               .add(question.method)
                               .add(question.other_methods)
                               .add(call.request.target)
                               .add(read.items)
                               .add(sigv4::sha256_hex(*read.identity))
                               .hex();
  }
  question.is_exact = read.is_exact || read.items.size() > max_operations;
  if (read.items.size() > max_operations) {
    read.items.resize(max_operations);
    read.items.emplace_back("(more)");
  }
  question.operations = std::move(read.items);
  note_push(question);
  return question;
}

void add_scopes(const Call& call, Question& question) {
  if (question.is_once_only()) return;
  Scopes scopes(question);
  const Endpoint* endpoint = call.selection.endpoint;
  // A scope takes "*" for every method.
  const auto is_odd = [](const std::string& method) { return method == "*" || !is_token(method); };
  if (question.is_exact || is_odd(question.method) ||
      std::ranges::any_of(question.other_methods, is_odd))
    return;
  if (question.protocol == "inference") {
    scopes.add("*", std::string(every_path));
    question.scopes.back().is_glob = true;
  } else if (const auto git = git_request_of(question); git && question.other_methods.empty()) {
    scopes.add_git(*git);
  } else if (question.protocol == "mcp" && question.other_methods.empty()) {
    scopes.add_mcp(endpoint != nullptr && endpoint->protocol == Protocol::mcp);
  } else {
    scopes.add(question.method, question.path, question.operations);
    for (const std::string& method : question.other_methods)
      scopes.add(method, question.path, question.operations);
    if (question.method == "GET" && selects_websocket(call) && question.has(Kind::rule) &&
        !endpoint->graphql.over_websocket)
      scopes.add(websocket_text_method, question.path);
  }
}

std::vector<std::string> own_policy_files(const Snapshot& snapshot, const Workload& workload) {
  std::vector<std::string> files;
  if (std::ranges::count(snapshot.workloads, workload.policy, &Workload::policy) > 1) return files;
  std::error_code no_folder;
  for (const auto& file : workload.policy_files.value_or(snapshot.settings.policy))
    files.push_back(std::filesystem::absolute(file, no_folder));
  return files;
}

void complete(const Context& context, Question& question) {
  const Snapshot& snapshot = context.snapshot;
  question.workload = context.workload.name;
  question.project = snapshot.settings.project;
  question.policy_files = own_policy_files(snapshot, context.workload);
  std::error_code no_folder;
  if (const auto config = snapshot.flags.find("--config");
      config != snapshot.flags.end() && !config->second.empty())
    question.config_file = std::filesystem::absolute(config->second.back(), no_folder);
  question.ancestors = context.caller.ancestors;

  Digest key = digest_of_caller(question);
  key.add(question.method).add(question.path).add(question.fingerprint).add(question.topics);
  key.add(question.operations).add(question.other_methods).add(question.policy_files);
  key.add(question.credentials);
  for (const Scope& scope : question.scopes) {
    key.add(scope.binary).add(scope.host).add(std::to_string(scope.port)).add(scope.method);
    key.add(scope.path).add(scope.protocol).add(scope.operations);
  }
  question.key = key.hex();
}

}  // namespace postern::approvals
