// One workload's questions and answers in the state folder, a file for each. Several processes may
// work there at once: whoever renames or removes a file is the one that has dealt with it.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

namespace postern::approvals {

// All of it blocks.
class Folder {
 public:
  // A file's name is an id, and one of these.
  static constexpr std::string_view question = ".question";
  static constexpr std::string_view answer = ".answer";
  static constexpr std::string_view spent = ".spent";
  static constexpr std::string_view event = ".event";  // No audit log has it yet.

  explicit Folder(std::filesystem::path path) : path_(std::move(path)) {}
  static Folder of(const std::filesystem::path& state_dir, std::string_view account);
  static std::vector<Folder> all_in(const std::filesystem::path& state_dir);
  const std::filesystem::path& path() const { return path_; }

  // Nothing if no file has come or gone since the last call.
  std::optional<std::set<std::string>> names_if_changed();
  bool has(std::string_view id, std::string_view type) const;
  std::optional<std::string> read(std::string_view id, std::string_view type) const;
  // Throws std::runtime_error.
  void write(std::string_view id, std::string_view type, std::string_view text) const;
  bool rename(std::string_view id, std::string_view from, std::string_view to) const;
  bool remove(std::string_view id, std::string_view type) const;

 private:
  std::filesystem::path file(std::string_view id, std::string_view type) const;

  std::filesystem::path path_;
  std::optional<std::filesystem::file_time_type> listed_at_;
};

// A person is watching for as long as the descriptor is open: this account, or with none, all of
// the state folder's. It is a lock on that folder, so it also holds for sandboxes that start later,
// and ends with its process. Throws std::runtime_error.
Descriptor watch(const std::filesystem::path& state_dir, std::string_view account);
bool is_watched(const std::filesystem::path& state_dir, std::string_view account);

}  // namespace postern::approvals
