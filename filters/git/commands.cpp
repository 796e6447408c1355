#include "filters/git/commands.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "filters/git/packet.hpp"

namespace postern::git {
namespace {

bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) && is_lower_hex(text);
}

// The rules of git-check-ref-format that bear on which ref a name means.
bool is_ref_name(std::string_view name) {
  const auto is_forbidden = [](char c) {
    return is_control(c) || c == ' ' || c == '\\' || c == ':' || c == '~' || c == '^' || c == '*';
  };
  return name.starts_with("refs/") && !name.ends_with('/') && !contains(name, "..") &&
         !contains(name, "//") && !contains(name, "/.") && !contains(name, "@{") &&
         std::ranges::none_of(name, is_forbidden);
}

}  // namespace

std::optional<Refusal> CommandReader::read(std::string_view start) {
  while (!is_complete() && start.size() >= offset_ + length_digits) {
    const auto stated = packet_length(start.substr(offset_));
    const bool is_flush = stated == 0;
    const std::size_t length = stated.value_or(0);
    if (is_flush && state_ == State::commands && has_capability("push-options")) {
      state_ = State::options;
      offset_ += length_digits;
    } else if (is_flush && (state_ == State::commands || state_ == State::options)) {
      state_ = State::complete;
    } else if (length == 0) {
      return malformed("the push does not start with git's packet lines");
    } else if (start.size() < offset_ + length) {
      break;
    } else if (read_line(start.substr(offset_ + length_digits, length - length_digits))) {
      offset_ += length;
    } else {
      return malformed("a command of the push is not two object ids and a valid ref name");
    }
  }
  return std::nullopt;
}

bool CommandReader::read_line(std::string_view line) {
  if (state_ == State::options) {
    options_.emplace_back(line.substr(0, line.find_first_of({"\n\0", 2})));
    return true;
  }
  if (state_ != State::commands) return read_certificate_line(line);
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.starts_with("shallow ")) return is_object_id(cut(line, ' ').second);
  const auto [text, capabilities] = cut(line, '\0');
  const bool is_first = commands_.empty();
  if (is_first) capabilities_ = capabilities;
  if (!is_first && text.size() != line.size()) return false;
  if (!is_first || text != "push-cert") return read_command(text);
  state_ = State::certificate_version;
  return true;
}

// git joins a certificate's packets before it splits them into lines, so each must be one line.
bool CommandReader::read_certificate_line(std::string_view line) {
  if (line.find_first_of({"\n\0", 2}) != line.size() - 1 || !line.ends_with('\n')) return false;
  line.remove_suffix(1);
  if (line == "push-cert-end") return std::exchange(state_, State::commands) == State::signature;
  if (state_ == State::certificate_version) {
    // git's commands follow the first "\n\n", and an empty first line is only half of one.
    state_ = State::certificate_header;
    return line == "certificate version 0.1";
  }
  if (state_ == State::certificate_header) {
    if (line.empty()) state_ = State::certificate_commands;
  } else if (state_ == State::certificate_commands) {
    if (!line.starts_with("-----BEGIN ")) return read_command(line);
    state_ = State::signature;
    return !commands_.empty();
  } else if (line.starts_with("-----BEGIN ")) {
    return false;  // git would take all before this for commands.
  }
  return true;
}

bool CommandReader::read_command(std::string_view text) {
  const auto [old_id, rest] = cut(text, ' ');
  const auto [new_id, ref] = cut(rest, ' ');
  if (!is_object_id(old_id) || !is_object_id(new_id) || old_id.size() != new_id.size() ||
      !is_ref_name(ref)) {
    return false;
  }
  commands_.push_back({std::string(ref), std::string(old_id), std::string(new_id)});
  return true;
}

bool CommandReader::has_capability(std::string_view name) const {
  return std::ranges::count(split(capabilities_, ' '), name) > 0;
}

bool is_push_path(std::string_view path) {
  constexpr std::string_view service = "/git-receive-pack";
  if (path.ends_with('/')) path.remove_suffix(1);
  return path.size() >= service.size() &&
         iequals(path.substr(path.size() - service.size()), service);
}

}  // namespace postern::git
