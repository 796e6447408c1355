#include "filters/git/report.hpp"

#include "base/text.hpp"
#include "filters/git/packet.hpp"

namespace postern::git {

void ReportReader::read(std::string_view bytes) {
  if (has_side_band_) {
    read_packets(bands_.append(bytes), &ReportReader::read_band);
  } else {
    has_begun_ = true;
    read_packets(lines_.append(bytes), &ReportReader::read_line);
  }
}

ReportReader::Statuses ReportReader::take_statuses() {
  return state_ == State::complete ? std::move(statuses_) : Statuses();
}

// A flush is given as an empty packet.
void ReportReader::read_packets(std::string& bytes,
                                void (ReportReader::*read_packet)(std::string_view)) {
  std::string_view rest = bytes;
  while (!is_over() && rest.size() >= length_digits) {
    const auto length = packet_length(rest);
    if (!length) {
      state_ = State::failed;
    } else if (rest.size() < *length) {
      break;
    } else {
      const std::string_view packet = rest.substr(0, std::max(*length, length_digits));
      rest.remove_prefix(packet.size());
      (this->*read_packet)(packet.substr(length_digits));
    }
  }
  bytes.erase(0, bytes.size() - rest.size());
}

// Band 2 is text from the origin's hooks, which may quote the push.
void ReportReader::read_band(std::string_view packet) {
  if (packet.starts_with('\1')) {
    has_begun_ |= packet.size() > 1;  // An empty one keeps the connection alive.
    read_packets(lines_.append(packet.substr(1)), &ReportReader::read_line);
  } else if (!packet.starts_with('\2')) {
    state_ = State::failed;
  }
}

void ReportReader::read_line(std::string_view line) {
  if (line.empty()) {
    state_ = State::complete;
    return;
  }
  if (line.ends_with('\n')) line.remove_suffix(1);
  const auto [word, rest] = cut(line, ' ');
  const auto [name, value] = cut(rest, ' ');
  if (state_ == State::unpack) {
    state_ = line == "unpack ok" ? State::statuses : State::failed;
  } else if (word == "ok" || word == "ng") {
    const auto [place, is_new] = statuses_.try_emplace(std::string(name));
    place->second.is_ok = is_new && word == "ok";
    last_ = &*place;
  } else if (word == "option" && last_ != nullptr) {
    auto& [ref, status] = *last_;
    if (name == "refname" && value != ref) status.is_ok = false;
    if (name == "old-oid") status.old_id = value;
    if (name == "new-oid") status.new_id = value;
  } else {
    state_ = State::failed;
  }
}

}  // namespace postern::git
