// The ref commands at the head of a push (gitprotocol-pack, "Reference Update Request").
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/refusal.hpp"

namespace postern::git {

bool is_push_path(std::string_view path);

struct Command {
  std::string ref;
  std::string old_id;
  std::string new_id;

  bool deletes() const { return new_id.find_first_not_of('0') == std::string::npos; }
  // With two zero ids, git deletes the ref wherever it is.
  bool creates() const { return old_id.find_first_not_of('0') == std::string::npos && !deletes(); }
};

// Reads each byte once, however the body is split. It accepts only what every server reads alike.
class CommandReader {
 public:
  // `start` is the body so far, and begins with what was given before.
  std::optional<Refusal> read(std::string_view start);

  bool is_complete() const { return state_ == State::complete; }
  const std::vector<Command>& commands() const { return commands_; }
  const std::vector<std::string>& options() const { return options_; }
  bool has_capability(std::string_view name) const;

 private:
  enum class State : std::uint8_t {
    commands,
    certificate_version,
    certificate_header,
    certificate_commands,
    signature,
    options,
    complete
  };

  bool read_line(std::string_view line);
  bool read_certificate_line(std::string_view line);
  bool read_command(std::string_view text);

  std::size_t offset_ = 0;
  State state_ = State::commands;
  std::vector<Command> commands_;
  std::vector<std::string> options_;
  std::string capabilities_;
};

}  // namespace postern::git
