#include "sandbox/project/checkpoint/blob_store.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "sandbox/project/project.hpp"

namespace postern::checkpoint {
namespace {

namespace fs = std::filesystem;

std::string as_lines(const std::set<std::string>& ids) {
  std::string text;
  for (const auto& id : ids) text.append(id).push_back('\n');
  return text;
}

std::runtime_error damaged(std::string_view id) {
  return std::runtime_error(fmt::format("the checkpoint is damaged: blob {} is missing", id));
}

std::vector<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

}  // namespace

BlobStore::BlobStore(GitRepository repository) : repository_(std::move(repository)) {
  if (fs::exists(repository_.folder / "HEAD")) return;
  make_private_folder(repository_.folder / "objects/pack");
  make_private_folder(repository_.folder / "refs");
  write_atomically(repository_.folder / "HEAD", "ref: refs/heads/unused\n", fs::perms(0600));
}

std::string BlobStore::add(std::string_view content) const {
  BlobWriter writer(*this, true);
  writer.add(content);
  return writer.finish().front();
}

void BlobStore::stream(const std::string& id, const std::function<void(std::string_view)>& take) {
  if (!reader_) {
    reader_.emplace(repository_, std::vector<std::string>{"cat-file", "--batch"},
                    GitProcess::Output::streamed);
  }
  try {
    reader_->write(id + "\n");
    const auto line = reader_->read_line();
    auto left = parse_unsigned(split(line, ' ').back());
    if (!left) throw damaged(id);
    while (*left > 0) {
      const auto piece = reader_->read(*left);
      *left -= piece.size();
      take(piece);
    }
    reader_->read_line();
  } catch (const std::exception&) {
    reader_.reset();
    throw;
  }
}

std::string BlobStore::read(const std::string& id) {
  std::string content;
  stream(id, [&](std::string_view piece) { content += piece; });
  return content;
}

void BlobStore::require(const std::set<std::string>& ids) const {
  if (ids.empty()) return;
  const auto answers = run_git(repository_, {"cat-file", "--batch-check"}, as_lines(ids));
  for (const auto line : split(answers, '\n')) {
    if (line.ends_with(" missing")) throw damaged(cut(line, ' ').first);
  }
}

BlobStore::Usage BlobStore::usage() const {
  Usage usage;
  for (const auto& file : files_in(repository_.folder / "objects/pack")) {
    if (file.extension() != ".pack") continue;
    ++usage.packs;
    const auto size = static_cast<std::int64_t>(fs::file_size(file));
    usage.bytes += size;
    usage.largest = std::max(usage.largest, size);
  }
  return usage;
}

void BlobStore::remove_drafts() const {
  std::error_code harmless;
  for (const auto& folder : {repository_.folder, repository_.folder / "objects/pack"}) {
    for (const auto& file : files_in(folder)) {
      const std::string name = file.filename();
      if (name.starts_with("tmp_") || name.starts_with("fast_import_") || name.ends_with(".keep"))
        fs::remove(file, harmless);
    }
  }
}

void BlobStore::keep_only(const std::set<std::string>& ids) {
  reader_.reset();
  const fs::path packs = repository_.folder / "objects/pack";
  const auto old = files_in(packs);
  const auto answer = run_git(
      repository_, {"pack-objects", "--quiet", "--window=0", packs / "pack"}, as_lines(ids));
  const auto fresh = fmt::format("pack-{}", cut(answer, '\n').first);
  for (const auto& file : old) {
    if (file.stem() != fresh) fs::remove(file);
  }
}

BlobWriter::BlobWriter(const BlobStore& store, bool compresses)
    : git_(store.repository(),
           {"-c", compresses ? "pack.compression=1" : "pack.compression=0", "-c",
            "fastimport.unpackLimit=0", "fast-import", "--quiet", "--done", "--depth=0",
            "--big-file-threshold=8m"},
           GitProcess::Output::collected,
           // Or glibc would give zlib's memory back to the kernel after every blob.
           {"MALLOC_TRIM_THRESHOLD_=16777216", "MALLOC_TOP_PAD_=1048576"}),
      buffer_(1 << 16, '\0') {}

void BlobWriter::begin_blob(std::int64_t size) {
  git_.write(fmt::format("blob\nmark :{}\ndata {}\n", ++count_, size));
}

void BlobWriter::end_blob() { git_.write(fmt::format("\nget-mark :{}\n", count_)); }

void BlobWriter::add(std::string_view content) {
  begin_blob(std::ssize(content));
  git_.write(content);
  end_blob();
}

bool BlobWriter::add(const Descriptor& file, std::int64_t size) {
  begin_blob(size);
  bool is_whole = true;
  while (size > 0) {
    const std::int64_t wanted = std::min<std::int64_t>(size, std::ssize(buffer_));
    std::int64_t count = TEMP_FAILURE_RETRY(::read(file.get(), buffer_.data(), wanted));
    if (count <= 0) {
      is_whole = false;
      count = wanted;  // git was promised that many.
    }
    git_.write(std::string_view(buffer_).substr(0, count));
    size -= count;
  }
  end_blob();
  return is_whole;
}

std::vector<std::string> BlobWriter::finish() {
  git_.write("done\n");
  const auto answer = git_.finish();
  std::vector<std::string> ids;
  for (const auto line : split(answer, '\n')) {
    if (!line.empty()) ids.emplace_back(line);
  }
  if (ids.size() != count_) throw std::runtime_error("git did not store every file");
  return ids;
}

}  // namespace postern::checkpoint
