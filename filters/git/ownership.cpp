#include "filters/git/ownership.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/git/own_branches.hpp"
#include "filters/git/report.hpp"
#include "filters/http/memory_reservation.hpp"

namespace postern::git {
namespace {

// Twice what the commands may be. A longer report passes unread.
constexpr std::size_t max_report_bytes = 2 * Endpoint::default_max_body_bytes;

// The same for each way to write it.
std::string repository_of(const Call& call) {
  std::string_view path = call.target.path;
  if (path.ends_with('/')) path.remove_suffix(1);
  std::string name = lowercase(path.substr(0, path.rfind('/')));
  if (name.ends_with(".git")) name.erase(name.rfind('.'));
  const Authority& server = call.admission.authority;
  return fmt::format("{}:{}{}", server.host, server.port, name);
}

// It runs off the worker, and so owns what it reads.
struct Recording {
  OwnBranches* branches;
  std::string account;
  std::string repository;
  std::vector<std::pair<Command, bool>> commands;  // And whether its history was checked.
  ReportReader::Statuses statuses;

  void operator()() const {
    for (const auto& [command, has_moved] : commands) {
      const auto found = statuses.find(command.ref);
      if (found == statuses.end() || !found->second.is_ok) continue;
      const auto& [is_ok, old_id, new_id] = found->second;
      if (!old_id.empty() && old_id != command.old_id) continue;
      const OwnBranches::Branch branch{account, repository, command.ref};
      if (command.deletes()) {
        branches->forget(branch);
      } else if (command.creates() || has_moved || branches->tip_of(branch) == command.old_id) {
        branches->set_tip(branch, new_id.empty() ? command.new_id : new_id);
      }
    }
  }
};

// Progress text passes at once. The report is held until it is whole and recorded.
class RecordedReport final : public Body {
 public:
  RecordedReport(Body& source, const Call& call, const CommandReader& push, Recording recording)
      : source_(source),
        call_(call),
        recording_(std::move(recording)),
        reader_(push.has_capability("side-band-64k") || push.has_capability("side-band")) {}

  Result<Piece> take() override {
    while (is_reading_) {
      auto piece = source_.take();
      if (!piece || piece->kind == Piece::Kind::none_yet) return piece;
      has_ended_ = piece->is_end();
      reader_.read(piece->bytes);
      if (!reader_.has_begun() && !reader_.is_over() && !has_ended_) return piece;
      held_.append(piece->bytes);
      if (!memory_->resize(held_.size()))
        return Refusal{Reason::overloaded, "there is no room to read the report of the push"};
      is_reading_ = !has_ended_ && !reader_.is_over() && held_.size() < max_report_bytes;
      if (!is_reading_) record();
    }
    if (!recorded_->is_done()) return Piece::none_yet();
    if (!std::exchange(is_released_, true) && !held_.empty()) return Piece::of(held_);
    return has_ended_ ? Piece::end() : source_.take();
  }

 private:
  void record() {
    recording_.statuses = reader_.take_statuses();
    recorded_ = call_.services.dispatcher->offload(std::move(recording_));
    recorded_->subscribe(call_.exchange.waker());
  }

  Body& source_;
  const Call& call_;
  Recording recording_;
  ReportReader reader_;
  std::string held_;
  std::unique_ptr<MemoryReservation> memory_ = call_.exchange.reserve_memory();
  Future<Done> recorded_;
  bool is_reading_ = true;
  bool has_ended_ = false;
  bool is_released_ = false;
};

}  // namespace

// The origin changes a ref only if it is at the command's old id. So a false claim to create a
// branch fails there, as does a false claim that it is still where the workload left it.
std::optional<std::string_view> Ownership::check(const Call& call, const Command& command) {
  if (!command.ref.starts_with("refs/heads/")) return "it is not a branch";
  if (command.creates()) return std::nullopt;
  const auto tip = call.state == nullptr
                       ? std::nullopt
                       : call.state->parts.branches->tip_of(
                             {call.state->account, repository_of(call), command.ref});
  if (!tip) return "this workload did not create it";
  if (*tip == command.old_id) return std::nullopt;
  if (moved_.size() == max_moved_branches) return "too many have moved, so push fewer at once";
  moved_.try_emplace({command.ref, command.old_id}, *tip, command.old_id);
  return std::nullopt;
}

Step Ownership::check_history(const Call& call, Attempt& attempt) {
  for (auto& [branch, history] : moved_) {
    if (Step step = history.run(call, attempt); !continues(step)) return step;
  }
  return Continue{};
}

bool Ownership::is_replaced(const Command& command) const {
  const auto found = moved_.find({command.ref, command.old_id});
  return found != moved_.end() && !found->second.is_same_branch();
}

// A push whose refusal was waived gains the workload no branch that it did not create.
void Ownership::record_report(const Call& call, const CommandReader& push, BodyPipe& body) const {
  Recording recording{call.state->parts.branches, call.state->account, repository_of(call)};
  for (const Command& command : push.commands()) {
    const bool has_moved = moved_.contains({command.ref, command.old_id});
    if (!is_replaced(command)) recording.commands.emplace_back(command, has_moved);
  }
  body.add<RecordedReport>(call, push, std::move(recording));
}

}  // namespace postern::git
