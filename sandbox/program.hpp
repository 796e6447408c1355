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

// Blocks until it ends, for half a minute at most. Nothing if it is not installed.
std::optional<ProgramResult> run_program(std::vector<std::string> words);

}  // namespace postern
