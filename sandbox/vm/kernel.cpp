#include "sandbox/vm/kernel.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include <fmt/core.h>
#include <sys/utsname.h>

#include "base/text.hpp"
#include "sandbox/native/paths.hpp"
#include "sandbox/program.hpp"

namespace postern::confine {
namespace {

constexpr std::array needed_modules{
    "virtio_pci",    "virtio_console", "9pnet_virtio",         "9p",      "nf_tables",
    "nft_chain_nat", "nft_redir",      "nf_conntrack_netlink", "tcp_diag"};
// The first is asked for by the name of its algorithm, so no module lists it.
constexpr std::array optional_modules{"crc32c_generic", "veth"};
constexpr std::string_view kernel_advice =
    "install your distribution's usual kernel with all its modules, such as linux-image-amd64, and "
    "name it with --kernel";

// By the x86 boot protocol.
std::string release_of(const fs::path& image) {
  std::ifstream file(image);
  if (!file)
    throw std::runtime_error(
        fmt::format("cannot read the kernel {}: {}; give --kernel a copy that you can read",
                    image.string(), error_text()));
  std::string head(std::size_t{0x10400}, '\0');
  file.read(head.data(), std::ssize(head) - 1);
  if (head.substr(0x202, 4) != "HdrS")
    throw std::runtime_error(fmt::format(
        "{} is no kernel: --kernel takes a file such as /boot/vmlinuz-6.12.0", image.string()));
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(head[at]); };
  return std::string(cut(head.c_str() + 0x200 + (byte(0x20e) | byte(0x20f) << 8), ' ').first);
}

fs::path running_kernel() {
  utsname system{};
  uname(&system);
  for (const fs::path path : {fmt::format("/boot/vmlinuz-{}", system.release),
                              fmt::format("/lib/modules/{}/vmlinuz", system.release)}) {
    if (access(path.c_str(), F_OK) == 0) return path;
  }
  throw std::runtime_error(
      fmt::format("the running kernel, {}, is not in /boot: {}", system.release, kernel_advice));
}

// Empty for a file that is no module.
std::string module_name(const fs::path& file) {
  std::string name = file.filename();
  const auto end = name.find(".ko");
  name.resize(end == std::string::npos ? 0 : end);
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string decompressed(const fs::path& file) {
  const std::string end = file.extension();
  if (end == ".ko") return read_whole(file).value_or("");
  const std::string program = end == ".zst" ? "zstd" : end == ".xz" ? "xz" : "gzip";
  auto result = run_program({program, "-dc", file});
  if (!result || !result->succeeded)
    throw std::runtime_error(fmt::format("cannot unpack {}: {}", file.string(),
                                         result ? result->complaint : "install " + program));
  return std::move(result->output);
}

// An unpacked kernel package has no modules.dep, so the dependencies are read from each module.
class ModuleReader {
 public:
  explicit ModuleReader(const fs::path& folder) : folder_(folder) {
    const std::string built_in = read_whole(folder / "modules.builtin").value_or("");
    for (const auto line : split(built_in, '\n')) present_.insert(module_name(line));
    std::error_code all_built_in;
    for (const auto& entry : fs::recursive_directory_iterator(folder / "kernel", all_built_in))
      files_.emplace(module_name(entry), entry);
  }

  bool has(const std::string& name) const { return files_.contains(name); }

  void add(const std::string& name) {
    if (!present_.insert(name).second) return;
    if (!has(name))
      throw std::runtime_error(fmt::format("the kernel module {} is not in {}: {}", name,
                                           folder_.string(), kernel_advice));
    std::string content = decompressed(files_[name]);
    constexpr std::string_view key("\0depends=", 9);
    const auto at = content.find(key);
    const std::string depends = at == std::string::npos ? "" : content.c_str() + at + key.size();
    for (const auto other : split(depends, ',')) {
      if (!other.empty()) add(module_name(std::string(other) + ".ko"));
    }
    contents.push_back(std::move(content));
  }

  std::vector<std::string> contents;

 private:
  fs::path folder_;
  std::set<std::string> present_;
  std::map<std::string, fs::path> files_;
};

}  // namespace

Kernel find_kernel(const fs::path& given) {
  const fs::path named = given.empty() ? running_kernel() : fs::absolute(given);
  const std::string release = release_of(named);
  const fs::path image = fs::canonical(named);
  const fs::path beside = image.parent_path();
  for (const fs::path& folder :
       {beside.parent_path() / "lib/modules" / release,
        beside.parent_path() / "usr/lib/modules" / release, beside / "lib/modules" / release,
        beside / "modules" / release, beside / release, beside / "modules", beside,
        fs::path("/lib/modules") / release}) {
    if (access((folder / "modules.builtin").c_str(), R_OK) == 0) return {image, folder};
  }
  throw std::runtime_error(
      fmt::format("the modules of {} are not in {} or in /lib/modules: {}", image.string(),
                  (beside.parent_path() / "lib/modules" / release).string(), kernel_advice));
}

std::vector<std::string> read_modules(const Kernel& kernel) {
  ModuleReader reader(kernel.modules);
  for (const char* name : optional_modules) {
    if (reader.has(name)) reader.add(name);
  }
  for (const char* name : needed_modules) reader.add(name);
  return std::move(reader.contents);
}

}  // namespace postern::confine
