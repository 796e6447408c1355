#include "sandbox/project/scrubber.hpp"

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>
#include <re2/re2.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "sandbox/project/exposed_secrets.hpp"

namespace postern {
namespace {

constexpr std::size_t min_secret_length = 8;
constexpr const char* removed = "REMOVED-BY-POSTERN";
constexpr const char* secret_words =
    "(?:token|secret|password|passwd|passphrase|credentials?|authorization|cookie|"
    "(?:api|access|private|secret)[-_]?key)";

// Text that is not UTF-8 is searched too.
const RE2::Options as_bytes(RE2::Latin1);

// A word after a secret's name is taken for one if it has a digit. Code has other words there.
void remove_named_values(std::string& text) {
  static const RE2 named(
      std::string("(?i)(?:") + secret_words +
          R"(["']?[ \t]*[=:][ \t]*["']?|bearer |basic |token |-(?:key|secret|password) )([\w+/=.~-]{12,}))",
      as_bytes);
  re2::StringPiece rest(text);
  std::string result;
  std::size_t done = 0;
  for (re2::StringPiece value; RE2::FindAndConsume(&rest, named, &value);) {
    if (std::ranges::none_of(value, is_digit) || value[0] == '/' || value[0] == '~') continue;
    const std::size_t at = value.data() - text.data();
    result.append(text, done, at - done).append(removed);
    done = at + value.size();
  }
  text = result.append(text, done);
}

}  // namespace

bool is_name_of_secret(std::string_view name) {
  static const RE2 pattern(std::string("(?i)(?:") + secret_words + "|[-_](?:key|pat|auth))$");
  return RE2::PartialMatch({name.data(), name.size()}, pattern);
}

bool is_file_of_secrets(std::string_view name) {
  static const RE2 pattern(
      R"((?i)\.env(\..*)?|\.(netrc|npmrc|pypirc|git-credentials)|id_(rsa|ecdsa|ed25519)|)"
      R"(.*\.(env|pem|key|p12|pfx)|\.?(auth|credentials?|secrets?|tokens?|oauth_creds))"
      R"((\.(json|ya?ml|toml|txt))?)");
  return RE2::FullMatch({name.data(), name.size()}, pattern);
}

Scrubber::Scrubber(const Settings& settings) {
  const SecretSources sources = secret_sources(settings);
  const auto learn = [&](std::string_view value) {
    if (trim(value).size() >= min_secret_length) known_.emplace_back(trim(value));
  };
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto [name, value] = cut(*entry, '=');
    const bool is_path = value.starts_with('/');
    if ((is_name_of_secret(name) && !is_path) || std::ranges::count(sources.variables, name) > 0)
      learn(value);
  }
  for (const auto& file : sources.files) {
    std::error_code absent;
    if (std::filesystem::is_regular_file(file, absent))
      learn(cut(read_whole(file).value_or(""), '\n').first);
  }
}

std::string Scrubber::scrub(std::string text) const {
  static const RE2 shaped(
      R"(\b(?:sk-[\w-]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|npm_[A-Za-z0-9]{30,}|)"
      R"(xox[a-z]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)|)"
      R"((?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*-----))",
      as_bytes);
  static const RE2 in_url(R"((://[^\s/:@]+:)[^\s/@${]+@)", as_bytes);
  for (const auto& secret : known_) boost::replace_all(text, secret, removed);
  // A program has such shapes by chance, and would break.
  if (text.starts_with("\177ELF")) return text;
  RE2::GlobalReplace(&text, shaped, removed);
  RE2::GlobalReplace(&text, in_url, std::string("\\1") + removed + "@");
  remove_named_values(text);
  return text;
}

}  // namespace postern
