// The origin's answer to a push (gitprotocol-pack, "Report Status").
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace postern::git {

// Reads report-status and report-status-v2, however the body is split.
class ReportReader {
 public:
  // What version 2 adds is empty unless the origin did something else than it was asked to.
  struct Status {
    bool is_ok = false;  // It changed this very ref.
    std::string old_id;
    std::string new_id;
  };
  using Statuses = std::map<std::string, Status, std::less<>>;

  explicit ReportReader(bool has_side_band) : has_side_band_(has_side_band) {}

  void read(std::string_view bytes);

  // False while there has only been progress text.
  bool has_begun() const { return has_begun_; }
  bool is_over() const { return state_ == State::complete || state_ == State::failed; }
  // By ref. None unless the report is whole and says that the pack was taken.
  Statuses take_statuses();

 private:
  enum class State : std::uint8_t { unpack, statuses, complete, failed };

  void read_packets(std::string& bytes, void (ReportReader::*read_packet)(std::string_view));
  void read_band(std::string_view packet);
  void read_line(std::string_view line);

  bool has_side_band_;
  bool has_begun_ = false;
  State state_ = State::unpack;
  std::string bands_;  // An unfinished packet of each layer.
  std::string lines_;
  Statuses statuses_;
  Statuses::value_type* last_ = nullptr;
};

}  // namespace postern::git
