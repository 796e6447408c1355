#include <sstream>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/text.hpp"
#include "filters/masking/forms.hpp"
#include "filters/masking/masked_body.hpp"
#include "filters/no_exchange.hpp"

namespace postern {
namespace {

using Texts = std::vector<std::string>;

template <class T>
concept Streamable = requires(std::ostream& out, T value) { out << value; };
static_assert(!Streamable<Secret> && !fmt::is_formattable<Secret>::value &&
              !std::is_constructible_v<std::string, Secret> &&
              !std::is_constructible_v<std::string_view, Secret>);

class Pieces final : public Body {
 public:
  explicit Pieces(Texts pieces) : pieces_(std::move(pieces)) {}

  // Each piece is a copy that dies with the next, and there is a wait between them.
  Result<Piece> take() override {
    current_ = nullptr;
    if ((is_waiting_ = !is_waiting_)) return Piece::none_yet();
    if (next_ == pieces_.size()) return Piece::end();
    current_ = std::make_unique<std::string>(pieces_[next_++]);
    return Piece::of(*current_);
  }

 private:
  Texts pieces_;
  std::unique_ptr<std::string> current_;
  std::size_t next_ = 0;
  bool is_waiting_ = false;
};

std::string drain(Body& body) {
  std::string text;
  for (auto piece = body.take(); piece && !piece->is_end(); piece = body.take())
    text += piece->bytes;
  return text;
}

Masks masks_of(const Texts& patterns) {
  // Some share a table, and one has its own.
  std::vector<Secret> secrets(patterns.begin(), patterns.end());
  Masks masks{std::make_shared<const SecretPatterns>(std::vector{secrets.back()})};
  secrets.pop_back();
  if (!secrets.empty()) masks.push_back(std::make_shared<const SecretPatterns>(secrets));
  return masks;
}

std::string masked_naively(const Texts& patterns, const std::string& text) {
  std::string result = text;
  for (const auto& needle : patterns) {
    for (auto at = text.find(needle); at != std::string::npos; at = text.find(needle, at + 1))
      result.replace(at, needle.size(), needle.size(), '*');
  }
  return result;
}

std::string masked_in_pieces(const Masks& masks, Texts pieces,
                             std::optional<std::uint64_t> length = {}) {
  Pieces source(std::move(pieces));
  MaskedBody body(source, masks, length);
  return drain(body);
}

// Bit N of `cuts` ends a piece after byte N.
Texts cut_up(std::string_view text, std::uint64_t cuts) {
  Texts pieces(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    pieces.back() += text[at];
    if ((cuts >> at % 64 & 1) != 0) pieces.emplace_back();
  }
  return pieces;
}

// Two letters make overlaps and near misses common.
std::string any_text(std::size_t least, std::size_t most) {
  const auto length = *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
  return *rc::gen::container<std::string>(length, rc::gen::element('a', 'b'));
}

std::string text_around(const Texts& patterns) {
  std::string text;
  for (int part = 0; part < 4; ++part) {
    const std::string needle = *rc::gen::elementOf(patterns);
    text += any_text(0, 9) + needle.substr(0, *rc::gen::element(needle.size(), needle.size() - 1));
  }
  return text;
}

TEST(Masking, EverySplitOfAShortStreamGivesTheSameResult) {
  EXPECT_TRUE(rc::check([] {
    const Texts patterns{any_text(1, 5), any_text(2, 5), any_text(3, 6)};
    const Masks masks = masks_of(patterns);
    const std::string text = any_text(9, 9);
    const std::string expected = masked_naively(patterns, text);
    for (std::uint64_t cuts = 0; cuts < 1 << 8; ++cuts) {
      RC_ASSERT(masked_in_pieces(masks, cut_up(text, cuts)) == expected);
      RC_ASSERT(masked_in_pieces(masks, cut_up(text, cuts), text.size()) == expected);
    }
  }));
}

TEST(Masking, ALongStreamGivesTheSameResultWhereverItIsCut) {
  EXPECT_TRUE(rc::check([] {
    const Texts patterns{any_text(4, 100), any_text(20, 100), any_text(4, 40)};
    const Masks masks = masks_of(patterns);
    const std::string text = text_around(patterns);
    const std::string expected = masked_naively(patterns, text);
    for (std::size_t at = 0; at <= text.size(); ++at)
      RC_ASSERT(masked_in_pieces(masks, {text.substr(0, at), text.substr(at)}) == expected);
    for (const auto cuts : {~std::uint64_t{0}, *rc::gen::arbitrary<std::uint64_t>()})
      RC_ASSERT(masked_in_pieces(masks, cut_up(text, cuts)) == expected);
  }));
}

TEST(Masking, WebSocketFramesKeepTheirShapeHoweverTheyAreCut) {
  EXPECT_TRUE(rc::check([] {
    const Texts patterns{any_text(3, 12)};
    const Masks masks = masks_of(patterns);
    const auto fragments = *rc::gen::arbitrary<std::uint64_t>();
    const auto framed = [&](const std::string& message, const std::string& ping) {
      std::string bytes;
      const Texts parts = cut_up(message, fragments);
      for (const std::string& part : parts) {
        bytes += static_cast<char>((&part == &parts.back() ? 0x80 : 0) | (bytes.empty() ? 1 : 0));
        bytes += static_cast<char>(part.size()) + part;
        if (part.size() % 3 == 2) bytes += "\x89" + (static_cast<char>(ping.size()) + ping);
      }
      return bytes;
    };
    const std::string message = text_around(patterns);
    Pieces source(cut_up(framed(message, patterns[0]), *rc::gen::arbitrary<std::uint64_t>()));
    MaskedWebSocket body(source, masks);
    RC_ASSERT(drain(body) ==
              framed(masked_naively(patterns, message), masked_naively(patterns, patterns[0])));
  }));
}

TEST(Masking, GrpcMessagesAreMaskedHoweverTheyAreCut) {
  EXPECT_TRUE(rc::check([] {
    const Texts patterns{any_text(3, 12)};
    const Masks masks = masks_of(patterns);
    std::string sent;
    std::string expected;
    for (const std::string& message :
         {text_around(patterns), std::string(), text_around(patterns)}) {
      const std::string prefix = std::string(4, '\0') + static_cast<char>(message.size());
      sent += prefix + message;
      expected += prefix + masked_naively(patterns, message);
    }
    Pieces source(cut_up(sent, *rc::gen::arbitrary<std::uint64_t>()));
    NoExchange exchange;
    MaskedGrpc body(source, masks, Coding::identity, exchange);
    RC_ASSERT(drain(body) == expected);
  }));
}

TEST(Masking, HoldsBackOnlyWhatMayBecomeASecret) {
  const Masks masks = masks_of({"secret"});
  Masker masker(masks);
  EXPECT_EQ(masker.feed("data: 1\n\n"), "data: 1\n\n");
  EXPECT_EQ(masker.feed("a sec"), "a ");
  EXPECT_EQ(masker.feed("ond secret"), "second ******");
}

TEST(Masking, FindsASecretAtAnyOffsetInBase64) {
  const std::string secret = "0123456789abcdefghij";
  const Masks masks{patterns_of(std::array{Secret(secret)})};
  for (const std::string user : {"a:", "ab:", "abc:"}) {
    const std::string hidden = masked(masks, base64(user + secret + "!")).value_or("");
    EXPECT_GE(std::ranges::count(hidden, '*'), 25);
  }
}

TEST(MaskedStream, ShowsAtMostANeedlesFirstLettersAndHoldsNoLoneLetterBack) {
  const Masks masks = masks_of({"secret"});
  const std::string text = "a secret, a sec, ssecret";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    Texts pieces;
    for (std::size_t at = 0; at < text.size(); at += size) pieces.push_back(text.substr(at, size));
    Pieces source(pieces);
    MaskedStream stream(source, masks);
    const std::string received = drain(stream);
    ASSERT_EQ(received.size(), text.size());
    EXPECT_EQ(received.substr(5, 13), "***, a sec, s");
    EXPECT_EQ(received.substr(21), "***");
  }
  Pieces typed({"ls", "\n"});
  MaskedStream stream(typed, masks);
  stream.take();
  EXPECT_EQ(stream.take()->bytes, "ls");
}

}  // namespace
}  // namespace postern
