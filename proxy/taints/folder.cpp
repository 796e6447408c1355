#include "proxy/taints/folder.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <boost/json/value.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "filters/credentials/sigv4.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t taint_file_version = 1;
constexpr std::size_t max_file_bytes = std::size_t{16} << 20;

[[noreturn]] void reject(const fs::path& file, std::string_view why) {
  throw std::runtime_error(fmt::format(
      "cannot use the taint file {}: {}. Removing it forgets that the workload is tainted, "
      "though its files may still hold the data",
      file.string(), why));
}

// Only a file that is not there means that there are no taints.
std::optional<std::string> read_if_there(const fs::path& file) {
  const Descriptor in(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!in && errno == ENOENT) return std::nullopt;
  if (!in) reject(file, error_text());
  std::string text;
  std::array<char, 4096> block;
  while (text.size() <= max_file_bytes) {
    const ssize_t count = ::read(in.get(), block.data(), block.size());
    if (count < 0) reject(file, error_text());
    if (count == 0) return text;
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  reject(file, "it is too long");
}

struct Content {
  std::string account;
  TaintLedger ledger;
};

Content parse(const fs::path& file, std::string_view text) {
  const auto document = json::Document::parse(without_byte_order_mark(text));
  if (!document) reject(file, "it is damaged");
  const json::Value root = document->root();
  if (root["version"].integer() > taint_file_version)
    reject(file, "a newer postern has written it");
  if (root["version"].integer() != taint_file_version || !root["taints"].is_array())
    reject(file, "it is damaged");
  Content content{std::string(root["account"].text())};
  for (const json::Value written : root["taints"].items()) {
    const auto mark = read_mark(written, written["epoch"].integer().value_or(0));
    if (!mark || !content.ledger.marks.try_emplace(mark->taint.name, *mark).second)
      reject(file, "it is damaged");
  }
  return content;
}

std::string serialize(std::string_view account, const TaintLedger& ledger) {
  boost::json::array marks;
  for (const auto& [name, mark] : ledger.marks) {
    boost::json::object object = to_json(mark);
    object["epoch"] = mark.epoch;
    marks.push_back(std::move(object));
  }
  return json::serialize(boost::json::object{
             {"version", taint_file_version}, {"account", account}, {"taints", std::move(marks)}}) +
         "\n";
}

// A new name is not durable until its folder is.
void sync_folder(const fs::path& folder) {
  const Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened && (fsync(opened.get()) == 0 || errno == EINVAL)) return;
  const int error = errno;
  throw std::system_error(error, std::generic_category(), "cannot sync " + folder.string());
}

}  // namespace

fs::path TaintFolder::file_of(std::string_view account) const {
  return folder_ / (sigv4::sha256_hex(account).substr(0, 32) + ".json");
}

std::vector<std::string> TaintFolder::accounts() const {
  std::vector<std::string> accounts;
  if (!fs::exists(folder_)) return accounts;
  for (const auto& entry : fs::directory_iterator(folder_)) {
    if (entry.path().extension() != ".json") continue;
    if (const auto text = read_if_there(entry.path()))
      accounts.push_back(parse(entry.path(), *text).account);
  }
  std::ranges::sort(accounts);
  return accounts;
}

TaintLedger TaintFolder::read(std::string_view account) const {
  const fs::path file = file_of(account);
  const auto text = read_if_there(file);
  if (!text) return {};
  Content content = parse(file, *text);
  if (content.account != account) reject(file, "it is another workload's");
  return std::move(content.ledger);
}

TaintLedger TaintFolder::update(std::string_view account,
                                const std::function<void(TaintLedger&)>& edit) const {
  const auto counter = open_counter();
  counter->lock();
  TaintLedger ledger = read(account);
  edit(ledger);
  const fs::path file = file_of(account);
  remove_drafts_of(file);
  write_atomically(file, serialize(account, ledger),
                   fs::perms::owner_read | fs::perms::owner_write);
  counter->increment();
  sync_folder(folder_);
  sync_folder(folder_.parent_path());
  return ledger;
}

std::unique_ptr<ChangeCounter> TaintFolder::open_counter() const {
  std::error_code shown_by_the_counter;
  fs::create_directories(folder_.parent_path(), shown_by_the_counter);
  mkdir(folder_.c_str(), 0700);
  return std::make_unique<ChangeCounter>(folder_ / "changes.v1");
}

}  // namespace postern
