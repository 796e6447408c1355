#include "sandbox/project/runs/diff.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/project/runs/undo.hpp"

namespace postern::runs {
namespace {

std::string describe_entry(const checkpoint::Entry& entry) {
  if (entry.kind == checkpoint::Kind::link) return "link to " + printable(entry.content);
  if (entry.is_left_out()) return "not kept";
  const char* kind = entry.kind == checkpoint::Kind::file ? "file"
                     : entry.is_folder()                  ? "folder"
                                                          : "special file";
  return fmt::format("{}, mode {:o}", kind, entry.mode);
}

}  // namespace

Diff::Diff(History& history, const Record& run)
    : before(start_of(history, run)),
      after(run.after.empty() ? history.look(run.scope, before) : history.load(run.after)),
      changes(compare(before, after, run.scope, history.blobs())) {}

std::string shown_name(const checkpoint::FileChange& change, const Record& run) {
  return printable(run.scope.shown(change.either().path)) +
         (change.either().is_folder() ? "/" : "");
}

bool is_kept(const checkpoint::FileChange& change) {
  return !(change.before && change.before->is_left_out()) &&
         !(change.after && change.after->is_left_out());
}

std::string remark_on(const checkpoint::FileChange& change) {
  if (change.before && change.after) {
    const std::string before = describe_entry(*change.before);
    const std::string after = describe_entry(*change.after);
    if (before != after) return fmt::format("was {}; now {}", before, after);
  }
  const bool needs_one = change.either().kind == checkpoint::Kind::link || !is_kept(change);
  return needs_one ? describe_entry(change.either()) : "";
}

std::string shown_ref(const std::string& value) {
  if (value.empty()) return "none";
  return printable(is_lower_hex(value) ? value.substr(0, 12) : value);
}

}  // namespace postern::runs
