#include "proxy/approvals/sources.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "proxy/control/approval_commands.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/state/workload_states.hpp"
#include "sandbox/project/run_index.hpp"

namespace postern::approvals {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> ask(const fs::path& control_dir, std::string_view word,
                             const Order& order) {
  std::vector<std::string> lines;
  if (ask_server(control_dir, fmt::format("{} {}", word, to_json(order)),
                 [&](std::string_view line) { lines.emplace_back(line); }))
    return lines;
  throw std::runtime_error(lines.empty() ? "the server has refused" : lines.front());
}

void add_process(std::vector<Source>& sources, const Selector& selector,
                 const fs::path& control_dir, bool with_grants) {
  for (const std::string& line : ask(control_dir, "approvals", {.without_grants = !with_grants})) {
    auto listing = from_json<Listing>(line);
    if (!listing) throw std::runtime_error("the command and the server are of different versions");
    const fs::path folder = Folder::of(selector.state_dir, listing->account).path();
    sources.push_back({control_dir, folder, std::move(*listing)});
  }
}

std::vector<fs::path> control_dirs(const Selector& selector) {
  std::vector<fs::path> dirs;
  if (selector.project.empty()) dirs.push_back(selector.state_dir);
  for (const IndexedRun& run : selector.project.empty()
                                   ? running_sandboxes(selector.state_dir)
                                   : indexed_runs({selector.project}, selector.state_dir)) {
    if (run.is_running()) dirs.push_back(run.control_dir());
  }
  return dirs;
}

// A server's files are left to the server, whose user may be another.
void add_folder(std::vector<Source>& sources, const Folder& folder, Listing listing,
                bool with_grants) {
  if (std::ranges::count(sources, folder.path(), &Source::folder) > 0) return;
  Store(folder).fill(listing, true);
  const Question* any = !listing.questions.empty() ? &listing.questions.front()
                        : !listing.grants.empty()  ? &listing.grants.front().about
                                                   : nullptr;
  if (listing.project.empty() && any != nullptr) listing.project = any->project;
  if (listing.project.empty()) return;
  listing.workload = any != nullptr ? any->workload : Settings().workload_name;
  listing.account = account_of(listing.workload, listing.project);
  if (!with_grants) listing.grants.clear();
  sources.push_back({{}, folder.path(), std::move(listing)});
}

}  // namespace

std::string Source::send(std::string_view word, Order order) const {
  order.workload = listing.workload;
  if (!control_dir.empty()) return ask(control_dir, word, order).at(0);
  Store store{Folder(folder)};
  const ServedWorkload served{&store, {listing.workload, listing.account, listing.project}};
  return run_command({&served, 1}, word, to_json(order), getuid());
}

std::vector<Source> find_sources(const Selector& selector, bool with_grants) {
  std::vector<Source> sources;
  if (!selector.control_dir.empty()) {
    add_process(sources, selector, selector.control_dir, with_grants);
  } else {
    for (const fs::path& control_dir : control_dirs(selector)) {
      try {
        add_process(sources, selector, control_dir, with_grants);
      } catch (const std::runtime_error&) {
        // It is starting, suspended or gone. Its folder will do, and it reads that when it can.
        continue;
      }
    }
    if (selector.project.empty()) {
      for (const Folder& folder : Folder::all_in(selector.state_dir))
        add_folder(sources, folder, {}, with_grants);
    } else {
      const std::string project = Project{selector.project}.shared_folder();
      add_folder(
          sources, Folder::of(selector.state_dir, account_of("", project)),
          {.project = project, .is_on = selector.is_on, .policy_files = selector.policy_files},
          with_grants);
    }
  }
  std::erase_if(sources, [&](const Source& source) {
    return !selector.workload.empty() && source.listing.workload != selector.workload;
  });
  return sources;
}

}  // namespace postern::approvals
