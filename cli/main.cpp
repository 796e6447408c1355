#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "base/log_format.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "sandbox/native/steps.hpp"

namespace postern {
namespace {

std::vector<Command> all_commands() {
  return {
      init_command(),      run_command(),    serve_command(),   check_command(),
      explain_command(),   test_command(),   ca_command(),      env_command(),
      redirect_command(),  reload_command(), log_command(),     suggest_command(),
      runs_command(),      diff_command(),   undo_command(),    logout_command(),
      approvals_command(), allow_command(),  deny_command(),    taints_command(),
      authority_command(), inject_command(), console_command(),
  };
}

void declare(CLI::App& parser, const Option& option, Arguments& arguments) {
  using enum Option::Count;
  const std::string key(split(option.names, ',').back());
  if (option.value.empty()) {
    parser.add_flag_callback(
        option.names, [&arguments, key] { arguments.flags[key]; }, option.help);
    return;
  }
  const auto keep = [&arguments, key](const CLI::results_t& values) {
    arguments.flags[key] = values;
    return true;
  };
  CLI::Option* declared =
      parser.add_option(option.names, keep, option.help)->type_name(option.value);
  declared->required(option.count == required || option.count == one_or_more);
  if (option.count == any || option.count == one_or_more) {
    declared->take_all();
    if (!key.starts_with('-')) declared->expected(-1)->allow_extra_args();
  }
}

// The parser would take a word such as [a,b] for a list, so it never sees the command to be run.
std::vector<std::string> cut_off_command(int& count, char** words) {
  char** end = words + count;
  char** dashes = std::find(words, end, std::string_view("--"));
  if (dashes == end || words[1] != std::string_view("run")) return {};
  count = static_cast<int>(dashes - words);
  return {dashes + 1, end};
}

int run(int count, char** words) {
  const auto to_run = cut_off_command(count, words);
  CLI::App app("An egress proxy for AI agents: only what the policy grants gets out.", "postern");
  app.set_version_flag("--version", "postern " POSTERN_VERSION);
  app.require_subcommand(0, 1);
  const auto commands = all_commands();
  Arguments arguments;
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    parser.footer("Example:\n  " + command.example);
    for (const Option& option : command.options) declare(parser, option, arguments);
  }
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) == 0) return exit_yes;
    return app.got_subcommand("run") ? int{confine::own_failure} : exit_usage;
  }
  for (const auto& word : to_run) arguments.flags["command"].push_back(word);
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return command.run(arguments);
  }
  fmt::print(stderr, "{}", app.help());
  return exit_usage;
}

}  // namespace
}  // namespace postern

int main(int count, char** words) {
  try {
    return postern::run(count, words);
  } catch (const std::exception& error) {
    std::cerr << (postern::logs_json() ? postern::json_diagnostic("error", error.what())
                                       : "postern: " + postern::printable(error.what()) + "\n");
    return postern::exit_usage;
  }
}
