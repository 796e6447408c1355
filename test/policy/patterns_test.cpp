#include "base/text.hpp"
#include "policy/glob.hpp"
#include "policy/path_selector.hpp"
#include "policy/target.hpp"
#include "test/unit/property.hpp"

namespace postern {
namespace {

using enum Separator;
using Texts = std::vector<std::string>;

Glob glob(std::string_view pattern, Separator separator) {
  return must(Glob::compile(pattern, separator));
}

// The manual's definition, by backtracking. It knows `*`, `**`, `?`, `[ab]` and `[!a]`.
bool reference_matches(std::string_view pattern, std::size_t at, std::string_view text,
                       char separator) {
  const auto rest = pattern.substr(at);
  if (rest.empty()) return text.empty();
  if (rest[0] == '*') {
    const auto stars = std::min(rest.find_first_not_of('*'), rest.size());
    const bool is_segment = stars == 2 && (at == 0 || pattern[at - 1] == separator) &&
                            (rest.size() == 2 || rest[2] == separator);
    if (is_segment && rest.starts_with("**/") &&
        reference_matches(pattern, at + 3, text, separator))
      return true;
    const auto longest = is_segment ? text.size() : std::min(text.find(separator), text.size());
    for (std::size_t taken = 0; taken <= longest; ++taken) {
      if (reference_matches(pattern, at + stars, text.substr(taken), separator)) return true;
    }
    return false;
  }
  if (text.empty()) return false;
  bool fits = rest[0] == '?' ? text[0] != separator : text[0] == rest[0];
  if (rest.starts_with("[ab]")) fits = text[0] == 'a' || text[0] == 'b';
  if (rest.starts_with("[!a]")) fits = text[0] != 'a';
  return fits &&
         reference_matches(pattern, at + (rest[0] == '[' ? 4 : 1), text.substr(1), separator);
}

Separator any_separator() { return std::array{slash, dot, none}[below(3)]; }
std::string any_pattern(std::size_t most) {
  return run_of({"a", "b", "/", ".", "*", "**", "?", "[ab]", "[!a]"}, most);
}

Texts all_texts(std::string_view alphabet, std::size_t longest) {
  Texts texts{""};
  for (std::size_t index = 0; texts[index].size() < longest; ++index) {
    for (const char c : alphabet) texts.push_back(texts[index] + c);
  }
  return texts;
}

TEST(Glob, MatchesAsTheManualSays) {
  struct Row {
    std::string pattern;
    Separator separator;
    Texts matching;
    Texts others;
  };
  const std::vector<Row> rows{
      {"/a/*", slash, {"/a/", "/a/x.y"}, {"/a", "/a/x/y", "/A/x"}},
      {"/a/**", slash, {"/a/", "/a/x/y"}, {"/a", "/ab"}},
      {"/a/**/z", slash, {"/a/z", "/a/x/y/z"}, {"/a/xz"}},
      {"**/z", slash, {"/a/z", "/z"}, {"/a/xz"}},
      {"/a**", slash, {"/a", "/ab"}, {"/a/b"}},
      {"**.example.com", dot, {"a.example.com", "a.b.example.com"}, {"example.com"}},
      {"*", dot, {"", "a/b"}, {"a.b"}},
      {"a.**.c", dot, {"a.x.y.c"}, {"a.c"}},
      {"drop_*", none, {"drop_db.main"}, {"drop"}},
      {"[a-f0-9][^x][]]", slash, {"ay]", "9.]"}, {"gy]", "ax]"}},
      {"v{1,2{a,b},}", slash, {"v1", "v2b"}, {"v", "v2"}},
      {R"(\*\{a\})", slash, {"*{a}"}, {"x{a}", "*a"}},
      {"/a/{x,**}", slash, {"/a/x", "/a/y/z"}, {"/a"}},
      {"/a/{x,*}*", slash, {"/a/xy", "/a/y"}, {"/a/y/z"}},
      {"/a/*{x,*}", slash, {"/a/yx"}, {"/a/y/z"}},
  };
  for (const auto& [pattern, separator, matching, others] : rows) {
    for (const auto& text : matching)
      EXPECT_TRUE(glob(pattern, separator).matches(text)) << pattern << " " << text;
    for (const auto& text : others)
      EXPECT_FALSE(glob(pattern, separator).matches(text)) << pattern << " " << text;
  }
}

TEST(Glob, RefusesMalformedAndOversizedPatterns) {
  const std::string four = "{a,b,c,d}";
  EXPECT_TRUE(Glob::compile(four + four + four + four, slash));
  for (const auto& pattern :
       Texts{"[a", "[]", "[z-a]", "{a,b", "a}", "a\\", std::string(99, '{'),
             four + four + four + four + "{a,b}", std::string(Glob::max_length + 1, 'a')})
    EXPECT_FALSE(Glob::compile(pattern, slash)) << pattern;
}

TEST(Glob, DoesNotBacktrack) {
  EXPECT_FALSE(glob("*a*a*a*a*a*a*a*a*a*a*a*a*b", slash).matches(std::string(4096, 'a')));
}

TEST(Glob, AgreesWithTheReferenceOnEveryShortText) {
  for_all([] {
    static const Texts texts = all_texts("ab/.", 4);
    const auto pattern = any_pattern(6);
    const auto separator = any_separator();
    const Glob compiled = glob(pattern, separator);
    for (const auto& text : texts) {
      if (compiled.matches(text) != reference_matches(pattern, 0, text, char(separator)))
        RC_FAIL(pattern + " on " + text);
    }
  });
}

TEST(Glob, BracesMatchWhatOneOfTheirOptionsDoes) {
  for_all([] {
    const auto first = "a" + any_pattern(2);
    const auto second = "b" + any_pattern(2);
    const auto text = run_of({"a", "b", "/"}, 4);
    RC_ASSERT(glob("{" + first + "," + second + "}", slash).matches(text) ==
              (glob(first, slash).matches(text) || glob(second, slash).matches(text)));
  });
}

TEST(Glob, IntersectsExactlyWhenSomeTextMatchesBoth) {
  for_all([] {
    // A shortest common text spends each byte on a piece of one pattern or the other.
    static const Texts texts = all_texts("ab/", 6);
    const Texts pieces{"a", "b", "/", "*", "**", "?", "[!a]"};
    const Glob left = glob(run_of(pieces, 3), slash);
    const Glob right = glob(run_of(pieces, 3), slash);
    const bool share = std::ranges::any_of(
        texts, [&](const auto& text) { return left.matches(text) && right.matches(text); });
    RC_LOG() << left.pattern() << " and " << right.pattern();
    RC_ASSERT(left.intersects(right) == share);
    RC_ASSERT(right.intersects(left) == share);
  });
}

TEST(PathSelector, SelectsMoreLooselyThanItCovers) {
  const auto tree = must(PathSelector::compile("/api/**", false));
  EXPECT_TRUE(tree.selects("/api") && tree.selects("/api/a/b") && tree.covers("/api/a/b"));
  EXPECT_FALSE(tree.covers("/api") || tree.selects("/apix"));
  EXPECT_EQ(tree.rank(), 5);
  const auto star = must(PathSelector::compile("/v*/x", false));
  EXPECT_TRUE(star.selects("/v1/a/x"));
  EXPECT_FALSE(star.covers("/v1/a/x"));
  const auto braces = must(PathSelector::compile("/{a,b}", false));
  EXPECT_TRUE(braces.covers("/a"));
  EXPECT_FALSE(braces.selects("/a"));
  EXPECT_TRUE(PathSelector::compile("/mcp", true)->covers("/mcp/"));
  EXPECT_FALSE(PathSelector::compile("/mcp", false)->selects("/mcp/"));
}

std::string any_path() {
  return "/" + run_of({"a", "/", "/", ".", "..", ";", "%2e", "%2E", "%2f", "%3b", "%41", "%25",
                       "%20", "%c3%a9", "\\", "+"},
                      10);
}

TEST(Target, HasOneCanonicalPath) {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"/a//b/./c/../d/", "/a/b/d/"}, {"/a/%2e%2E/b", "/b"},      {"/a/..;x/b", "/b"},
      {"/a;v=1/b%3Bc", "/a/b"},       {"/%61%7e", "/a~"},         {"/caf%c3%a9", "/caf%C3%A9"},
      {"/a%2fb", "/a%2Fb"},           {"/%252e", "/%252e"},       {"/a/b/..", "/a/"},
      {"/a\\b|[", "/a%5Cb%7C%5B"},    {"/.git/...", "/.git/..."}, {"/a?/../b", "/a"}};
  for (const auto& [raw, path] : rows) EXPECT_EQ(must(Target::parse(raw)).path, path) << raw;
}

TEST(Target, RefusesWhatCannotBeJudged) {
  EXPECT_TRUE(Target::parse(std::string(Target::max_path_length, '/')));
  for (const auto& raw : Texts{"", "*", "a", "/..", "/a/../..", "/%", "/%g0", "/%+1", "/%00",
                               "/%0a", "/%7f", "/a b", "/a#b", "/\xc3\xa9", "/a/..%2fb", "/a%2F.",
                               "/?a b", "/?a#b", std::string(Target::max_path_length + 1, '/')})
    EXPECT_FALSE(Target::parse(raw)) << raw;
}

TEST(Target, MarksTheParametersThatServersReadInDifferentWays) {
  for (const auto* raw : {"/?a=%", "/?a%ff=1", "/?a=%c0%af", "/?a=\xe9", "/?a=%00", "/?%u0061=1"}) {
    const auto target = must(Target::parse(raw));
    EXPECT_EQ(target.query.at(0).name, "a") << raw;
    EXPECT_FALSE(target.query.at(0).value.is_readable) << raw;
  }
  EXPECT_TRUE(must(Target::parse("/?a=\xc3\xa9%25")).query.at(0).value.is_readable);
}

TEST(Target, SplitsTheQueryOnlyAtAmpersands) {
  const auto target = must(Target::parse("/?a=1+%2B;b=2&c&%61=="));
  Texts pairs;
  for (const auto& [name, value] : target.query) pairs.push_back(name + "|" + value);
  EXPECT_EQ(pairs, (Texts{"a|1 +;b=2", "c|", "a|="}));
}

TEST(Target, ACanonicalPathIsAFixedPointWithNothingLeftToResolve) {
  for_all([] {
    const auto target = Target::parse(any_path());
    RC_PRE(target.has_value());
    const std::string& path = target->path;
    const auto again = must(Target::parse(path));
    RC_ASSERT(again.path == path);
    RC_ASSERT(!again.is_ambiguous && !again.literal_path.has_value());
    RC_ASSERT(path.starts_with('/') && !contains(path, "//"));
    const std::string decoded = percent_decode(path).value() + "/";
    for (const auto* part : {"/./", "/../", ";"}) RC_ASSERT(!contains(decoded, part));
  });
}

TEST(Target, NoSpellingChangesThePath) {
  for_all([] {
    std::string plain;
    std::string spelled;
    for (auto left = 1 + below(4); left > 0; --left) {
      plain += "/admin";
      spelled += run_of({"/", "/.", "/x/..", "/%2e", "/x;y/%2E.", "/;z"}, 3) +
                 one_of({"/admin", "/%61dmin", "/admi%6E", "/admin;v=1"});
    }
    RC_ASSERT(must(Target::parse(spelled)).path == plain);
  });
}

}  // namespace
}  // namespace postern
