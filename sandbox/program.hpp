// Runs other programs, such as nft, git and the container engines.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace postern {

struct ProgramResult {
  bool succeeded = false;
  std::string output;
  std::string complaint;  // The first line of its standard error.
};

// In a session of its own, so that it outlives this process and gets no signal from the terminal.
// Gives its id. Throws std::system_error.
int start_program(std::vector<std::string> words, int output);

// Blocks until it ends, for half a minute at most. Nothing if it is not installed.
std::optional<ProgramResult> run_program(std::vector<std::string> words);

}  // namespace postern
