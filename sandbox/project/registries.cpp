#include "sandbox/project/registries.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/program.hpp"
#include "sandbox/project/project.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

std::string npm_registry() { return answer_of({"npm", "config", "get", "registry"}); }

// Only pip's help says which index is in force when none is configured.
std::string pip_index() {
  const auto help = run_program({"env", "COLUMNS=1000", "pip", "install", "--help"});
  const std::string_view text = help ? std::string_view(help->output) : "";
  const auto start = text.find("http", text.find("(default", text.find("--index-url <")));
  return start == std::string_view::npos ? "" : std::string(cut(text.substr(start), ')').first);
}

std::string go_proxy() {
  const auto list = answer_of({"go", "env", "GOPROXY"});
  return list.substr(0, list.find_first_of(",|"));
}

struct Tool {
  const char* name;
  std::string (*ask)();
  const char* settings_file;
  const char* before_url;
};

}  // namespace

std::vector<fs::path> binaries_of(const std::string& command) {
  const auto program = confine::find_program(command);
  if (!program) return {};
  return {fs::canonical(confine::with_interpreters(*program).back())};
}

std::vector<Registry> find_registries() {
  std::vector<Registry> found;
  for (const Tool& tool : {Tool{"npm", npm_registry, ".npmrc", "registry="},
                           Tool{"pip", pip_index, ".pip/pip.conf", "[global]\nindex-url = "},
                           Tool{"go", go_proxy, "", ""}}) {
    auto binaries = binaries_of(tool.name);
    const std::string answer = binaries.empty() ? "" : tool.ask();
    const auto url = Url::parse(answer);
    if (!url) continue;
    const auto place = url->authority.substr(url->authority.rfind('@') + 1);
    const auto server = Authority::parse(place, default_port(url->secure));
    if (!server) continue;
    const auto plain = fmt::format("{}://{}{}", url->secure ? "https" : "http", place, url->target);
    found.push_back({tool.name, *server, plain, std::move(binaries), tool.settings_file,
                     tool.before_url + plain + "\n"});
  }
  return found;
}

}  // namespace postern
