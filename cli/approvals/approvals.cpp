#include <algorithm>

#include <fmt/core.h>

#include "cli/approvals/follow.hpp"
#include "cli/approvals/selector.hpp"
#include "cli/approvals/show.hpp"

namespace postern {
namespace {

int list(const Arguments& arguments) {
  const approvals::Selector selector = selector_of(arguments);
  const approvals::Client client(selector);
  const bool as_json = arguments.has("--json");
  const bool with_owner = selector.project.empty() && selector.workload.empty();
  if (arguments.has("--follow")) {
    follow_approvals(client, as_json, with_owner);
    return exit_yes;
  }
  const auto all = client.list();
  for (const approvals::Listed& listed : all)
    fmt::print("{}", as_json ? listed.json + "\n" : show(listed, with_owner));
  if (all.empty() && approvals::find_sources(selector, false).empty()) {
    throw std::runtime_error(fmt::format(
        "no postern {}answers in {}; run this in a project's folder, or give a server's "
        "--state-dir or --config, as its user",
        selector.workload.empty() ? "" : "with that workload ", selector.state_dir.string()));
  }
  std::fflush(stdout);
  if (as_json) return exit_yes;
  if (all.empty()) fmt::print(stderr, "There are no questions and no grants.\n");
  if (std::ranges::any_of(all, &approvals::Listed::is_pending))
    fmt::print(stderr,
               "To answer: postern allow ID [--once | --for 2h | --always], or postern deny ID\n");
  return exit_yes;
}

}  // namespace

Command approvals_command() {
  return {"approvals", "List the questions that refusals have opened, and the grants",
          "postern approvals --follow",
          with_selector_options(
              {{"-f,--follow", "", "Keep showing new ones, hold their requests, and take keys"},
               {"--json", "", "One JSON object a line"}}),
          list};
}

}  // namespace postern
