#include "config/input.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"

namespace postern {

namespace fs = std::filesystem;

Input Input::of(const fs::path& path) {
  Input input{path};
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) {
    input.stamp = "missing";
  } else if (S_ISREG(file.st_mode)) {
    input.stamp = fmt::format("{} {} {} {}.{}", file.st_dev, file.st_ino, file.st_size,
                              file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  } else if (S_ISDIR(file.st_mode)) {
    std::error_code ignored;
    for (const auto& member : yaml_files_in(path, ignored))
      input.stamp += member.filename().string() + "/";
  }
  return input;
}

void FileTexts::add(const FileTexts& more) {
  files.insert(more.files.begin(), more.files.end());
  folders.insert(more.folders.begin(), more.folders.end());
}

std::vector<fs::path> yaml_files_in(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> files;
  for (const auto& item : fs::directory_iterator(folder, error)) {
    const auto extension = lowercase(item.path().extension().string());
    const bool hidden = item.path().filename().string().starts_with('.');
    if (!hidden && (extension == ".yaml" || extension == ".yml")) files.push_back(item.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace postern
