// `postern allow` and `postern deny`.
#include <fmt/core.h>

#include "cli/approvals/selector.hpp"
#include "config/field.hpp"

namespace postern {
namespace {

using approvals::Life;

// As the configuration writes one.
Duration read_duration(const std::string& text) {
  Diagnostics diagnostics;
  YamlDocument document{.source = source_named("--for")};
  document.root = &document.nodes.emplace_back(
      YamlNode{.kind = YamlNode::Kind::scalar, .line = 0, .text = text});
  if (const auto duration = Field(document, diagnostics).duration()) return *duration;
  throw std::runtime_error(fmt::format(
      "--for takes a time with its unit, such as 90s, 10m, 2h or 7d, not '{:.40}'", text));
}

int allow(const Arguments& arguments) {
  approvals::Allowance allowance{.target = arguments.one("what").value_or(""),
                                 .methods = arguments.all("--request")};
  if (const auto binary = arguments.one("--binary")) {
    std::error_code elsewhere;
    const auto real = std::filesystem::canonical(*binary, elsewhere);
    allowance.binary = elsewhere || !binary->starts_with('/') ? *binary : real.string();
  }
  for (const auto& [flag, life] :
       {std::pair{"--once", Life::once}, {"--for", Life::timed}, {"--always", Life::always}}) {
    if (arguments.has(flag) && std::exchange(allowance.life, life) != Life::usual)
      throw std::runtime_error("give only one of --once, --for and --always");
  }
  if (const auto time = arguments.one("--for")) allowance.duration = read_duration(*time);
  const auto receipt = approvals::Client(selector_of(arguments)).allow(allowance);
  fmt::print("{}", arguments.has("--json") ? receipt.json + "\n" : receipt.text);
  return exit_yes;
}

int deny(const Arguments& arguments) {
  const approvals::Client client(selector_of(arguments));
  fmt::print(
      "{}",
      client.deny(arguments.one("id").value_or(""), arguments.one("--reason").value_or("")).text);
  return exit_yes;
}

}  // namespace

Command allow_command() {
  using enum Option::Count;
  return {"allow", "Grant a question, a URL or a host, for an hour by default",
          "postern allow docs.example.test --for 2h",
          with_selector_options(
              {{"what", "ID|URL", "A question, a URL, a host to read from, or tcp://HOST:PORT",
                required},
               {"-X,--request", "METHOD", "With a URL, in place of GET; repeatable", any},
               {"--binary", "PATH", "With a URL, only this program [every one]"},
               {"--once", "", "One request; the default where an ask rule has asked"},
               {"--for", "DURATION", "For so long, such as 10m or 2h [1h]"},
               {"--always", "", "Add the narrowest rule to the policy file"},
               {"--json", "", "Print the grant as a JSON object"}}),
          allow};
}

Command deny_command() {
  return {"deny", "Refuse a question, or revoke a grant",
          "postern deny f3a91c07 --reason 'use the mirror'",
          with_selector_options({{"id", "ID", "A question or a grant", Option::Count::required},
                                 {"--reason", "TEXT", "What the agent is told"}}),
          deny};
}

}  // namespace postern
