#include "filters/git/history.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/git/packet.hpp"

namespace postern::git {
namespace {

constexpr std::chrono::seconds answer_timeout{30};
constexpr std::size_t sha256_digits = 64;

// Whether the pack in the start of an answer to `fetch` has no object. Nothing if there is no pack.
std::optional<bool> is_pack_empty(std::string_view body) {
  constexpr std::size_t header_bytes = 12;  // "PACK", a version and a count.
  std::string pack;
  while (pack.size() < header_bytes && body.size() > length_digits) {
    const std::string_view whole = body.substr(0, packet_length(body).value_or(0));
    if (whole.empty()) break;
    if (whole[length_digits] == '\1') pack += whole.substr(length_digits + 1);
    body.remove_prefix(whole.size());
  }
  if (pack.size() < header_bytes || !pack.starts_with("PACK")) return std::nullopt;
  return pack.substr(8, 4) == std::string(4, '\0');
}

// From an answer to `ls-refs`. Empty if it has none.
std::string_view head_in(std::string_view body) {
  const auto [id, rest] = cut(body.substr(std::min(length_digits, body.size())), ' ');
  return is_lower_hex(id) && (rest.starts_with("HEAD\n") || rest.starts_with("HEAD0000")) ? id : "";
}

}  // namespace

Step HistoryCheck::run(const Call& call, Attempt& attempt) {
  if (Step step = head_ ? Continue{} : authenticate(call, attempt); !continues(step)) return step;
  while (state_ != State::done) {
    if (!answer_) {
      HttpCall asking{attempt.destination(), head_.value(), question(), max_packet_bytes, true};
      asking.head.set_body_length(asking.body.size());
      answer_ = call.services.dispatcher->fetch(std::move(asking));
    }
    if (!answer_->is_done()) {
      return Wait{answer_,
                  answer_timeout,
                  {Reason::upstream_timeout, "the origin did not show the branch's history"}};
    }
    const Result<Reply> reply = std::move(std::exchange(answer_, nullptr)->value());
    if (!reply) return reply.error();
    state_ = reply->head.status == 200 ? read_answer(reply->body) : State::done;
  }
  return Continue{};
}

Step HistoryCheck::authenticate(const Call& call, Attempt& attempt) {
  const std::string_view path = call.target.path;
  Request head;
  head.method = "POST";
  head.target = fmt::format("{}/git-upload-pack", path.substr(0, path.rfind('/', path.size() - 2)));
  head.authority = call.request.authority;
  head.headers.add("Content-Type", "application/x-git-upload-pack-request");
  head.headers.add("Git-Protocol", "version=2");
  head.headers.add("User-Agent", "git/2 (postern)");
  if (const auto value = call.request.headers.get("authorization")) {
    const Header header{"authorization", *value};
    if (auto refusal = credentials_.add_from(call, header)) return std::move(*refusal);
    if (Step step = credentials_.fetch(call, attempt); !continues(step)) return step;
    const auto filled = credentials_.fill(call, header);
    if (!filled) return filled.error();
    head.headers.add("Authorization", *filled);
  }
  head_ = std::move(head);
  return Continue{};
}

// For one who has a commit, the pack of an ancestor is empty.
std::string HistoryCheck::question() const {
  const std::string format =
      pushed_.size() == sha256_digits ? packet("object-format=sha256\n") : "";
  if (state_ == State::default_branch)
    return packet("command=ls-refs\n") + format + "0001" + packet("ref-prefix HEAD\n") + "0000";
  const std::string& descendant = state_ == State::in_branch ? current_ : default_tip_;
  return packet("command=fetch\n") + format + "0001" + packet("no-progress\n") +
         packet("want " + pushed_ + "\n") + packet("have " + descendant + "\n") + packet("done\n") +
         "0000";
}

HistoryCheck::State HistoryCheck::read_answer(std::string_view body) {
  if (state_ == State::in_branch)
    return is_pack_empty(body).value_or(false) ? State::default_branch : State::done;
  if (state_ == State::default_branch) {
    default_tip_ = head_in(body);
    return default_tip_.empty() ? State::done : State::in_default_branch;
  }
  is_same_branch_ = !is_pack_empty(body).value_or(true);
  return State::done;
}

}  // namespace postern::git
