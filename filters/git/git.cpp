// Reads the ref commands of a push, and holds them to `git.push`.
#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/enforce.hpp"
#include "filters/git/ownership.hpp"
#include "filters/git/replies.hpp"
#include "filters/http/decoder.hpp"
#include "filters/operation.hpp"
#include "filters/response_coding.hpp"

namespace postern {
namespace {

using git::Command;

constexpr NeedBody more_commands{Endpoint::default_max_body_bytes,
                                 "the ref commands under git.push", true};

bool is_push_path(std::string_view path) {
  constexpr std::string_view service = "/git-receive-pack";
  if (path.ends_with('/')) path.remove_suffix(1);
  return path.size() >= service.size() &&
         iequals(path.substr(path.size() - service.size()), service);
}

bool is_sent_by_git(const Request& request) {
  return request.headers.get("content-type") == "application/x-git-receive-pack-request";
}

// The push options with which GitLab and Gerrit merge into another ref, and Gitea publishes.
bool reaches_past_refs(std::string_view option) {
  const std::string name = lowercase(trim(cut(option, '=').first));
  return name.ends_with(".merge_when_pipeline_succeeds") || name.ends_with(".auto_merge") ||
         name == "submit" || name == "repo.private" || name == "repo.template";
}

HttpFacts facts_of(const Call& call) {
  return {call.request.method, call.target.path, call.target.query};
}

// The endpoints whose `git.push` holds: those whose own rules allow the request. If there are none,
// then all, so that a broader endpoint cannot lift a limit.
std::vector<const Endpoint*> guards_of(const Call& call) {
  std::vector<const Endpoint*> all;
  std::vector<const Endpoint*> allowing;
  for (const Endpoint* endpoint : call.selection.covering) {
    if (!endpoint->git_push) continue;
    all.push_back(endpoint);
    if (judge_http({endpoint, {endpoint}}, facts_of(call)).passes()) allowing.push_back(endpoint);
  }
  for (const Endpoint* endpoint : call.selection.denying) {
    if (endpoint->git_push) all.push_back(endpoint);
  }
  return allowing.empty() ? all : allowing;
}

// Ask rules that name refs. Those have nothing else.
std::vector<const Rule*> asks_of(const Call& call) {
  std::vector<const Rule*> asks;
  const auto add = [&](const Endpoint* endpoint) {
    for (const Rule& rule : endpoint->ask) {
      if (endpoint->protocol == Protocol::rest && !rule.arguments.empty()) asks.push_back(&rule);
    }
  };
  std::ranges::for_each(call.selection.covering, add);
  std::ranges::for_each(call.selection.denying, add);
  return asks;
}

std::string_view verb_of(const Command& command) { return command.deletes() ? "delete" : "push"; }

std::string describe_limit(const Command& command, std::string_view key) {
  return fmt::format("{} {:.200} (git.push.{})", command.deletes() ? "deleting" : "a push to",
                     command.ref, key);
}

// The start of a body in gzip, as JGit sends a push.
class InflatedStart {
 public:
  std::string_view text() const { return text_; }

  // Inflates a little more of `body`. False once that needs more of it.
  Result<bool> grow(std::string_view body) {
    std::array<char, 4096> slice;
    std::string_view input = body.substr(consumed_);
    const auto written = decoder_->decode(input, slice);
    if (!written) return malformed("the body is not what its Content-Encoding says");
    consumed_ = body.size() - input.size();
    text_.append(slice.data(), *written);
    return *written > 0;
  }

 private:
  std::unique_ptr<Decoder> decoder_ = Decoder::of(Coding::gzip);
  std::size_t consumed_ = 0;
  std::string text_;
};

class Git : public Filter {
 public:
  Git(std::vector<const Endpoint*> guards, std::vector<const Rule*> asks)
      : guards_(std::move(guards)), asks_(std::move(asks)) {}

 private:
  AuthorizeStep authorize(const Call& call) override {
    Step step = read_commands(call);
    if (std::holds_alternative<NeedBody>(step)) return step;
    inflated_.reset();
    const bool is_limited = !guards_.empty() || !asks_.empty();
    if (!continues(step)) return is_limited ? step : Continue{};

    OperationList operations;
    for (const Command& command : reader_.commands()) operations.add(verb_of(command), command.ref);
    call.info.operation = std::move(operations).text();
    if (!is_limited) return Continue{};
    // What the REST filter would refuse has a better reason than its refs. If that denial is
    // deferred, they count all the same.
    if (const Verdict by_path = judge_http(call.selection, facts_of(call)); !by_path.passes()) {
      step = enforce(call, by_path);
      if (!continues(step) || !call.info.awaits_review()) return step;
    }
    step = judge_refs(call);
    return continues(step) ? ask_about_refs(call) : step;
  }

  void describe(const Call& /*call*/, ParsedOperation& operation) const override {
    operation.is_known = reader_.is_complete();
    if (!operation.is_known) return;
    std::vector<std::string> parts;
    for (const Command& command : reader_.commands()) {
      OperationList item;
      item.add(verb_of(command), command.ref);
      operation.items.push_back(std::move(item).text());
      parts.push_back(fmt::format("{} {}..{}", command.ref, command.old_id, command.new_id));
    }
    for (const std::string& option : reader_.options())
      parts.push_back("option " + json_string(option));
    operation.arguments = join(parts, ", ");
  }

  Step ask_about_refs(const Call& call) const {
    for (const Command& command : reader_.commands()) {
      for (const Rule* rule : asks_) {
        if (!rule->arguments.front().matcher.matches(command.ref)) continue;
        const auto what =
            fmt::format("{} {:.200}", command.deletes() ? "deleting" : "a push to", command.ref);
        const Verdict verdict{Verdict::Kind::allowed, call.selection.endpoint, nullptr, rule};
        if (Step step = enforce(call, verdict, what); !continues(step)) return step;
      }
    }
    return Continue{};
  }

  Step prepare(const Call& call, Attempt& attempt) override {
    if (owning_guard() == nullptr) return Continue{};
    accept_only_decodable(attempt);
    if (Step step = ownership_.check_history(call, attempt); !continues(step)) return step;
    for (const Command& command : reader_.commands()) {
      if (!ownership_.is_replaced(command)) continue;
      return enforce(call, {.endpoint = owning_guard()},
                     describe_limit(command, "own_branches: somebody else may have made it anew"));
    }
    return Continue{};
  }

  ResponseStep on_response(const Call& call, Attempt& /*attempt*/, Response& response,
                           BodyPipe& body) override {
    if (owning_guard() == nullptr || response.status != 200 || !response.has_body)
      return Continue{};
    if (auto refusal = decode_response(response, body)) return std::move(*refusal);
    ownership_.record_report(call, reader_, body);
    return Continue{};
  }

  const Endpoint* owning_guard() const {
    const auto found =
        std::ranges::find_if(guards_, [](auto* guard) { return guard->git_push->own_branches; });
    return found == guards_.end() ? nullptr : *found;
  }

  std::optional<Reply> format_error(const Call& call, const Refusal& refusal) override {
    if (!is_denial(refusal.reason) || !reader_.is_complete()) return std::nullopt;
    if (reader_.commands().empty() && !is_sent_by_git(call.request)) return std::nullopt;
    return git::rejection(reader_, refusal);
  }

  Step read_commands(const Call& call) {
    const auto coding = coding_of(call.request.headers);
    if (coding != Coding::identity && coding != Coding::gzip)
      return malformed("the push cannot be inspected: its Content-Encoding is not gzip");
    const std::string_view start = std::string_view(call.body.bytes).substr(0, more_commands.limit);
    auto refusal = coding == Coding::gzip ? read_inflated(start) : reader_.read(start);
    if (refusal) return std::move(*refusal);
    if (reader_.is_complete()) return Continue{};
    if (start.size() == more_commands.limit) return too_large(more_commands);
    if (call.body.is_whole) return malformed("the push ends within its ref commands");
    return more_commands;
  }

  std::optional<Refusal> read_inflated(std::string_view start) {
    if (!inflated_) inflated_.emplace();
    while (!reader_.is_complete()) {
      if (inflated_->text().size() >= more_commands.limit) return too_large(more_commands);
      const auto grew = inflated_->grow(start);
      if (!grew) return grew.error();
      if (!*grew) break;
      if (auto refusal = reader_.read(inflated_->text().substr(0, more_commands.limit)))
        return refusal;
    }
    return std::nullopt;
  }

  // What the command does that `limits` forbid, as the start of a sentence.
  std::optional<std::string> check(const Call& call, const GitPush& limits,
                                   const Command& command) {
    if (!limits.refs.matches(command.ref)) return describe_limit(command, "refs");
    if (command.deletes() && !limits.allow_delete) return describe_limit(command, "delete");
    const auto why = limits.own_branches ? ownership_.check(call, command) : std::nullopt;
    if (!why) return std::nullopt;
    return describe_limit(command, fmt::format("own_branches: {}", *why));
  }

  Step judge_refs(const Call& call) {
    for (const Command& command : reader_.commands()) {
      for (const Endpoint* guard : guards_) {
        const auto what = check(call, *guard->git_push, command);
        if (!what) continue;
        const auto detail = fmt::format("{} {}", verb_of(command), command.ref);
        if (auto refusal = enforce(call, {.endpoint = guard}, *what, Denial::Kind::limit, detail))
          return std::move(*refusal);
      }
    }
    for (const std::string& option : reader_.options()) {
      for (const Endpoint* guard : guards_) {
        if (!reaches_past_refs(option) || guard->git_push->options.matches(option)) continue;
        const auto what =
            fmt::format("the push option {:.100} (git.push.options)", cut(option, '=').first);
        if (auto refusal =
                enforce(call, {.endpoint = guard}, what, Denial::Kind::limit, "option " + option))
          return std::move(*refusal);
      }
    }
    return Continue{};
  }

  std::vector<const Endpoint*> guards_;
  std::vector<const Rule*> asks_;
  git::CommandReader reader_;
  git::Ownership ownership_;
  std::optional<InflatedStart> inflated_;
};

class Factory final : public FilterFactory {
  std::unique_ptr<Filter> make(const Call& call) const override {
    if (!call.is_inspected() || !call.request.has_body || !is_push_path(call.target.path))
      return nullptr;
    auto guards = guards_of(call);
    auto asks = asks_of(call);
    if (guards.empty() && asks.empty() && !is_sent_by_git(call.request)) return nullptr;
    return std::make_unique<Git>(std::move(guards), std::move(asks));
  }

  // git makes one request at a time, so HTTP/2 gains it nothing. And with libcurl 7.88, as in
  // Debian 12, it repeats a part of a large push, or never ends it, if the peer is as near as
  // postern is.
  bool needs_http1(const Caller& caller) const override {
    return caller.binary.ends_with("/git-remote-http") ||
           caller.binary.ends_with("/git-remote-https");
  }

  std::optional<Reply> format_error(const Request& request,
                                    const ErrorReport& error) const override {
    return git::refusal_reply(request, error.refusal);
  }
};

}  // namespace

const FilterFactory& git_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
