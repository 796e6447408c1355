// The contents of checkpoints, as blobs in a bare git repository. git is handed bytes and never
// paths, so no filter, attribute or link comes into play, and equal contents are stored once.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>

#include "sandbox/project/checkpoint/git_process.hpp"

namespace postern::checkpoint {

class BlobStore {
 public:
  // Makes the repository if it is not there.
  explicit BlobStore(GitRepository repository);

  const GitRepository& repository() const { return repository_; }

  // Gives the id.
  std::string add(std::string_view content) const;
  // These throw std::runtime_error for a blob that is missing.
  void stream(const std::string& id, const std::function<void(std::string_view)>& take);
  std::string read(const std::string& id);
  void require(const std::set<std::string>& ids) const;

  struct Usage {
    std::size_t packs = 0;
    std::int64_t bytes = 0;
    std::int64_t largest = 0;
  };
  Usage usage() const;
  // Removes what a writer that was killed has left. Nobody else may be writing.
  void remove_drafts() const;
  // Rewrites the packs as one, without any other blob.
  void keep_only(const std::set<std::string>& ids);

 private:
  GitRepository repository_;
  std::optional<GitProcess> reader_;
};

// Writes many blobs as one pack.
class BlobWriter {
 public:
  BlobWriter(const BlobStore& store, bool compresses);

  void add(std::string_view content);
  // False if the file did not have that many bytes. It takes a place among the ids even so.
  bool add(const Descriptor& file, std::int64_t size);
  // The ids, in order.
  std::vector<std::string> finish();

 private:
  void begin_blob(std::int64_t size);
  void end_blob();

  GitProcess git_;
  std::size_t count_ = 0;
  std::string buffer_;
};

}  // namespace postern::checkpoint
