#include "base/json/json.hpp"

#include "base/json/scanner.hpp"
#include "base/json/tree.hpp"
#include "base/text.hpp"
#include "test/unit/property.hpp"

namespace postern::json {
namespace {

std::string any_value(std::size_t depth) {
  const auto space = [] { return one_of({"", "", " ", "\r\n\t"}); };
  const auto text = [] {
    return '"' + run_of({"a", "é", "\\\"", "\\\\", "\\n", "\\ud83d\\ude00", ":", "]", ","}, 3) +
           '"';
  };
  const std::size_t kind = below(depth == 0 ? 2 : 4);
  if (kind == 0) return one_of({"0", "-12", "1.50", "2E+3", "true", "false", "null"});
  if (kind == 1) return text();
  std::string inside = space();
  for (auto left = below(4); left > 0; --left) {
    if (kind == 3) inside += text() + space() + ":" + space();
    inside += any_value(depth - 1) + space() + (left > 1 ? "," : "") + space();
  }
  return kind == 3 ? "{" + inside + "}" : "[" + inside + "]";
}

void check_against_scanner(Value value) {
  const auto children = children_of(value.source(), value.is_array() ? '[' : '{');
  std::size_t index = 0;
  const auto check = [&](Value child) {
    // The same bytes at the same place, and not only equal ones.
    const std::string_view scanned = children.at(index++).value;
    RC_ASSERT(scanned.begin() == child.source().begin() && scanned.end() == child.source().end());
    check_against_scanner(child);
  };
  for (const Value item : value.items()) check(item);
  for (const Member member : value.members()) {
    RC_ASSERT(must(Document::parse(children.at(index).key)).root().text() == member.key);
    check(member.value);
  }
  RC_ASSERT(index == children.size());
}

TEST(Json, TheTreeAndTheScannerFindTheSameValues) {
  for_all([] {
    const std::string text = any_value(3);
    const Document document = must(Document::parse(" " + text + "\n"));
    RC_ASSERT(document.root().source() == text);
    check_against_scanner(document.root());
  });
}

// `canonical` is simdjson's DOM parser, which checks everything.
TEST(Json, EveryShortTextIsJudgedAsAValidatingParserJudgesIt) {
  const std::vector<std::string> pieces{"[", "]", "{", "}", ",", ":", "\"a\"", "1", "\"a\":"};
  std::vector<std::string> texts{""};
  for (std::size_t at = 0, length = 0; length < 5; ++length) {
    for (const std::size_t end = texts.size(); at < end; ++at) {
      for (const auto& piece : pieces) texts.push_back(texts[at] + piece);
    }
  }
  for (const auto& text : texts)
    ASSERT_EQ(Document::parse(text).has_value(), canonical(text).has_value()) << text;
}

TEST(Json, ADamagedTextIsJudgedAsAValidatingParserJudgesIt) {
  for_all([] {
    const std::string whole = any_value(3);
    const std::string put =
        one_of({"", "[", "]", "{", "}", ",", ":", "\"", "x", "-", ".", " ", "\\"});
    for (std::size_t at = 0; at < 2 * whole.size(); ++at) {
      const std::string text = std::string(whole).replace(at / 2, at % 2, put);
      if (text.find("ud83d") != std::string::npos || text.find("ude00") != std::string::npos)
        continue;
      RC_ASSERT(Document::parse(text).has_value() == canonical(text).has_value());
    }
  });
}

TEST(Json, WhatIsOutsideTheGrammarIsRefused) {
  for (const auto* text :
       {"01", "-", "1.", ".5", "1e", "1e+", "+1", "NaN", "truex", "1\"a\"", "1 2", "\"\\ud83\"",
        "\"\\ud83d\\x\"", "\"\\ud83d\\u12\"", "\"\xed\xa0\xbd\""})
    EXPECT_FALSE(Document::parse(text)) << text;
}

TEST(Json, AValueThatIsNotExactKeepsItsSpelling) {
  const auto document = must(Document::parse(R"([ 1e999, "a\ud83d\ud83d\ude00", 1e2 ])"));
  std::vector<Value> items;
  for (const Value item : document.root().items()) items.push_back(item);
  EXPECT_EQ(document.root().json(), R"([1e999,"a\ud83d\ud83d\ude00",1e2])");
  EXPECT_EQ(items[1].text(), "a\uFFFD\U0001F600");
  EXPECT_EQ(items[2].json(), "100.0");
  EXPECT_TRUE(!items[0].is_exact() && !items[1].is_exact() && items[2].is_exact());
}

TEST(JsonScanner, FindsTheSameStructureHoweverTheInputIsCut) {
  for_all([] {
    const std::string text = any_value(3);
    const auto structure = [&](std::size_t size) {
      Scanner scanner;
      std::string found;
      for (std::size_t at = 0; at < text.size(); at += size) {
        for (auto bytes = std::string_view(text).substr(at, size); !bytes.empty();) {
          const Token token = scanner.next(bytes);
          if (token.kind != Token::Kind::other && token.starts)
            found += std::to_string(token.depth);
          found.append(token.text)
              .append(token.kind == Token::Kind::string && token.ends ? "$" : "");
        }
      }
      return found;
    };
    RC_ASSERT(structure(1 + below(3)) == structure(text.size()));
  });
}

TEST(JsonString, ReadsBackAsTheSameTextAndIsSafeToShow) {
  const std::string text = "a\n\"\\\x1b\x7f\u009b\u202e\u00e9";
  const std::string written = json_string(text);
  EXPECT_EQ(json::Document::parse(written)->root().text(), text);
  EXPECT_EQ(printable(written), written);
  EXPECT_EQ(json_string("\xff\xe2z"), R"("\ufffd\ufffdz")");
}

TEST(Base64, DecodesWhatItEncodesWithOrWithoutPadding) {
  std::string bytes;
  for (char byte = -4; byte < 4; bytes += byte++) {
    const std::string text = base64(bytes);
    EXPECT_EQ(base64_decode(text), bytes);
    EXPECT_EQ(base64_decode(cut(text, '=').first), bytes);
  }
  EXPECT_EQ(base64("hi?>"), "aGk/Pg==");
  EXPECT_FALSE(base64_decode("aG k"));
}

}  // namespace
}  // namespace postern::json
