#include "sandbox/project/runs/diff.hpp"

#include <boost/json.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/run_history.hpp"
#include "proxy/runs/report.hpp"

namespace postern {
namespace {

using checkpoint::FileChange;
using checkpoint::Kind;

std::string remarks_after(const FileChange& change) {
  const std::string remark = runs::remark_on(change);
  return (remark.empty() ? "" : fmt::format("  ({})", remark)) +
         (change.runs_on_host ? "  (the host may run this by itself)" : "");
}

// Line feeds and tabs stay.
std::string printable_lines(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\n\t"), text.size());
    shown.append(printable(text.substr(0, end))).append(text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return shown;
}

std::string as_list(const checkpoint::Changes& changes, const runs::Record& run) {
  std::string text = headline_of(run) + "\n";
  if (run.state == runs::Record::State::interrupted)
    text += "Its end was not seen, so this may include later changes.\n";
  if (!run.beside.empty())
    text += fmt::format("This includes what run {} changed meanwhile.\n", first_few(run.beside));
  for (const auto& file : changes.files)
    text += fmt::format("  {:<9} {}{}\n", file.verb(), runs::shown_name(file, run),
                        remarks_after(file));
  for (const auto& ref : changes.refs) {
    text += fmt::format("  {:<9} {}  ({} -> {})\n", "ref", printable(ref.name),
                        runs::shown_ref(ref.before), runs::shown_ref(ref.after));
  }
  if (changes.lost_objects > 0) {
    text += fmt::format("  {:<9} {} of git's objects\n", "destroyed",
                        counted(changes.lost_objects, "file"));
  } else if (changes.files.empty() && changes.refs.empty()) {
    text += "  It changed no files.\n";
  }
  if (!run.not_kept.empty())
    text += fmt::format("  {:<9} {}\n", "not kept", first_few(run.not_kept));
  return text;
}

std::string as_patch(const checkpoint::Changes& changes, const runs::Record& run,
                     const checkpoint::BlobStore& store) {
  std::string text;
  const auto hunks = hunks_of(changes.files, store);
  for (std::size_t i = 0; i < hunks.size(); ++i) {
    if (hunks[i].empty()) continue;
    const FileChange& file = changes.files[i];
    const auto side = [&](const checkpoint::Entry* entry, const char* prefix) {
      const bool is_file = entry != nullptr && entry->kind == Kind::file;
      return is_file ? prefix + printable(run.scope.shown(entry->path)) : "/dev/null";
    };
    text += fmt::format("\n--- {}\n+++ {}\n{}", side(file.before, "a/"), side(file.after, "b/"),
                        printable_lines(hunks[i]));
  }
  return text;
}

std::string as_json(const checkpoint::Changes& changes, const runs::Record& run) {
  using boost::json::object;
  std::string text;
  for (const auto& file : changes.files) {
    text += boost::json::serialize(object{{"path", runs::shown_name(file, run)},
                                          {"change", std::string(file.verb())},
                                          {"kept", runs::is_kept(file)},
                                          {"runs_on_host", file.runs_on_host}}) +
            "\n";
  }
  for (const auto& ref : changes.refs) {
    text += boost::json::serialize(object{{"ref", printable(ref.name)},
                                          {"before", printable(ref.before)},
                                          {"after", printable(ref.after)}}) +
            "\n";
  }
  return text;
}

// As a whole, so that a pager does not keep the history locked.
std::string render(const Arguments& arguments) {
  const auto history = open_history(arguments);
  const runs::Record* chosen = named_run(history.get(), arguments);
  const runs::Record& run = chosen != nullptr ? *chosen : last_run(history.get());
  const runs::Diff diff(*history, run);
  const checkpoint::Changes& changes = diff.changes;
  if (arguments.has("--json")) return as_json(changes, run);
  return as_list(changes, run) +
         (arguments.has("--stat") ? "" : as_patch(changes, run, history->blobs()));
}

int show_diff(const Arguments& arguments) {
  fmt::print("{}", render(arguments));
  return exit_yes;
}

}  // namespace

Command diff_command() {
  return {"diff",
          "Show what a run changed",
          "postern diff",
          {run_option(),
           {"--stat", "", "Only the list of files and refs"},
           {"--json", "", "That list, as one JSON object a line"},
           config_option(),
           state_dir_option()},
          show_diff};
}

}  // namespace postern
