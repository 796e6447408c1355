#include "console/console.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "cli/command.hpp"

namespace postern {
namespace {

int serve_console(const Arguments& arguments) {
  // `serve` has a flag of that name, with another meaning.
  Arguments files = arguments;
  files.flags.erase("--listen");
  const console::Inventory::Options options{
      .state_dir = state_dir_of(files),
      .finds_others = !files.has("--config") && !files.has("--state-dir"),
      .server_flags = files.has("--config") ? files.flags : Flags()};
  console::serve(arguments.one("--listen"), options, [](const std::string& url) {
    fmt::print("{}\n", url);
    std::fflush(stdout);
    fmt::print(stderr, "Open that in a browser. Whoever has it can grant access, until Ctrl-C.\n");
  });
  return exit_yes;
}

}  // namespace

Command console_command() {
  return {
      "console",
      "Watch your sandboxes and servers, and answer them, in a browser",
      "postern console",
      {{"--listen", "ADDR", "A loopback address and port [127.0.0.1:9902, or else a free port]"},
       config_option(),
       state_dir_option()},
      serve_console};
}

}  // namespace postern
