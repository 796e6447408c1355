// The one way from policy files to a Policy, for the server and for every command.
#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "config/field.hpp"
#include "policy/policy.hpp"

namespace postern {

// Merges the files by entry key. A folder stands for its *.yaml and *.yml. Null after an error.
std::shared_ptr<const Policy> load_policy(std::span<const std::filesystem::path> paths,
                                          Diagnostics& diagnostics);

// The same for text that is in memory.
std::shared_ptr<const Policy> parse_policy(std::string_view text, Diagnostics& diagnostics);

struct PolicyText {
  std::string name;  // Of its file.
  std::string text;
};
std::shared_ptr<const Policy> parse_policy(std::span<const PolicyText> texts,
                                           Diagnostics& diagnostics);

// The files that these paths stand for.
std::vector<std::filesystem::path> policy_files(std::span<const std::filesystem::path> paths,
                                                Diagnostics& diagnostics);

// One item of `binaries`.
Binary read_binary(const Field& field);

}  // namespace postern
