// Reads a caller's files, inside its own root. These calls can block for as long as a disk does.
#pragma once

#include <map>
#include <span>
#include <stop_token>

#include "proxy/identity/process_info.hpp"

namespace postern {

// From a file to the paths that lead to it. A policy may name /usr/bin/python3 where the kernel
// says /usr/bin/python3.11.
using Links = std::multimap<std::string, std::string>;

std::optional<FileStamp> stamp_seen_by(int pid, const std::string& path);

// Nothing if no process that shares the caller's view is left, or none may be inspected.
std::optional<Links> follow_links(const ProcessInfo& process, std::span<const std::string> paths);

// In lower-case hex. Nothing if the file is no longer what it was when the image was seen.
std::optional<std::string> sha256_of(const Executable& executable, const ProcessInfo& process,
                                     const std::stop_token& stop);

}  // namespace postern
