// A file or folder that was read, with enough to tell whether it has changed since.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace postern {

struct Input {
  std::filesystem::path path;
  // Follows links. A folder's is the names of its YAML files. A pipe or a device always has the
  // same.
  std::string stamp;

  static Input of(const std::filesystem::path& path);
  bool operator==(const Input&) const = default;
};

// Files and folders as they were read, so that they can be loaded again whatever the disk now
// holds.
struct FileTexts {
  std::map<std::filesystem::path, std::shared_ptr<const std::string>> files;
  std::map<std::filesystem::path, std::vector<std::filesystem::path>> folders;

  bool has(const std::filesystem::path& path) const {
    return files.contains(path) || folders.contains(path);
  }
  // Those of `more` that this lacks.
  void add(const FileTexts& more);
  bool operator==(const FileTexts&) const = default;
};

// Its *.yaml and *.yml that are not hidden, in order.
std::vector<std::filesystem::path> yaml_files_in(const std::filesystem::path& folder,
                                                 std::error_code& error);

}  // namespace postern
