// Reads the user's own instructions and settings for an agent, without their secrets.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "config/recipe.hpp"
#include "sandbox/project/scrubber.hpp"

namespace boost::json {
class object;
}

namespace postern {

// Failures throw std::runtime_error.
class UserFiles {
 public:
  struct File {
    std::string content;
    bool is_program = false;
  };

  // A link in a `writable` folder could be a sandbox's work, and is not followed.
  UserFiles(const Settings& settings, std::vector<std::filesystem::path> writable);

  // The file, or each file of the folder, by its name in the sandbox's home.
  std::map<std::string, File> texts(const HomeFile& wanted) const;
  // The keys that the recipe takes. Paths into the agent's folder lead into `sandbox_home` instead.
  boost::json::object settings(const HomeFile& wanted, std::string_view sandbox_home) const;

 private:
  std::optional<std::filesystem::path> follow(const std::filesystem::path& path) const;
  std::optional<std::filesystem::path> source_of(const HomeFile& wanted) const;

  Scrubber scrubber_;
  std::vector<std::filesystem::path> writable_;
};

}  // namespace postern
