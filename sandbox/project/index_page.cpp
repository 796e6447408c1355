#include "sandbox/project/index_page.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "sandbox/program.hpp"

namespace postern {
namespace {

constexpr std::string_view unknown_root = "(60)";

IndexPage fetch(const std::string& url, const std::vector<std::string>& options) {
  std::vector<std::string> words{
      "curl",        "-sSLg",          "--compressed", "--max-time",
      "10",          "--proto",        "=http,https",  "--netrc-optional",
      "--write-out", "\n%{http_code}", "--url",        url};
  words.insert(words.end(), options.begin(), options.end());
  auto result = run_program(std::move(words));
  if (!result) return {.failure = "curl is not installed"};
  if (!result->succeeded) return {.failure = result->complaint};
  const std::string_view code =
      std::string_view(result->output).substr(result->output.rfind('\n') + 1);
  IndexPage page{static_cast<int>(parse_unsigned(code).value_or(0))};
  page.text = boost::replace_all_copy(result->output, "\\/", "/");  // As JSON may write a URL.
  if (page.status == 401) {
    page.failure = "it asks for a login; see `Private indexes` in the manual's registries page";
  } else if (page.status > 400 && page.status != 404 && page.status != 410) {
    page.failure = fmt::format("status {}", page.status);
  }
  return page;
}

}  // namespace

IndexPage read_index_page(const std::string& url, const std::string& listing,
                          const std::vector<std::string>& roots) {
  std::vector<std::string> options;
  IndexPage page = fetch(url, options);
  for (const auto& root : roots) {
    if (!contains(page.failure, unknown_root)) break;
    options = {"--cacert", root};
    page = fetch(url, options);
  }
  if (page.status == 200 || !page.failure.empty() || listing.empty()) return page;
  static const RE2 link(R"(href=["'](?:[^"']*/)?(\w[\w.-]*)/?["'])");
  std::string name;
  if (!RE2::PartialMatch(fetch(listing, options).text, link, &name)) return page;
  return fetch(listing + name + "/", options);
}

}  // namespace postern
