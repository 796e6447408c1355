#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "filters/http/event_reader.hpp"

namespace postern {
namespace {

using Lines = std::vector<std::string>;

// "type=data" for each event with data, and "big" once for each run of oversized parts.
Lines read_in_pieces(std::string_view stream, std::size_t piece, std::size_t limit = 100) {
  EventReader reader(limit);
  Lines seen;
  std::string raw;
  const auto note = [&](const Event& event) {
    raw += event.raw;
    if (event.is_oversized && (seen.empty() || seen.back() != "big")) seen.emplace_back("big");
    if (!event.data.empty()) seen.push_back(std::string(event.type) + "=" += event.data);
  };
  for (std::size_t at = 0; at < stream.size(); at += piece) {
    const std::string copy(stream.substr(at, piece));
    std::string_view bytes = copy;
    while (const auto event = reader.next(bytes)) note(*event);
  }
  if (const auto event = reader.finish()) note(*event);
  EXPECT_EQ(raw, stream);
  return seen;
}

TEST(Events, AnyLineEndAndAnySplitGiveTheSameEvents) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    std::string stream = "\xef\xbb\xbf";
    for (const char* line : {"data: a", "", ": ping", "", "event: x", "data:b", "id: 1", "data",
                             "data:  c", "", "", "datum: no", "data: last"}) {
      stream += line + end;
    }
    for (std::size_t piece = 1; piece <= stream.size(); ++piece)
      EXPECT_EQ(read_in_pieces(stream, piece), (Lines{"=a", "x=b\n\n c", "=last"})) << piece;
  }
}

TEST(Events, AnOversizedEventPassesUnreadAndTheNextIsRead) {
  const std::string stream =
      "data: a\n\ndata: " + std::string(40, 'x') + "\r\ndata: y\n\ndata: b\n\n";
  for (std::size_t piece = 1; piece <= stream.size(); ++piece)
    EXPECT_EQ(read_in_pieces(stream, piece, 20), (Lines{"=a", "big", "=b"})) << piece;
}

TEST(Events, NewDataKeepsTheOtherFields) {
  EventReader reader(100);
  std::string_view stream = "id: 7\r\ndata: a\r\nevent: x\r\ndata: b\r\n\r\n";
  EXPECT_EQ(with_data(reader.next(stream).value(), "c\nd"),
            "id: 7\nevent: x\ndata: c\ndata: d\n\n");
}

TEST(Events, OnlyTheFirstByteOrderMarkIsSkipped) {
  EventReader reader(100);
  std::string_view stream = "\ufeffevent: x\ndata: a\n\n\ufeffevent: y\ndata: b\n\n";
  EXPECT_EQ(with_data(reader.next(stream).value(), "c"), "event: x\ndata: c\n\n");
  EXPECT_EQ(with_data(reader.next(stream).value(), "d"), "data: d\n\n");
}

}  // namespace
}  // namespace postern
