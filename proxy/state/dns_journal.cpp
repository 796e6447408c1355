#include "proxy/state/dns_journal.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <sys/mman.h>

#include "base/files.hpp"
#include "base/log.hpp"

namespace postern {

DnsJournal::DnsJournal() : file_(memfd_create("dns-answers", MFD_CLOEXEC)) {
  if (!file_ || fcntl(file_.get(), F_SETFL, O_APPEND) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot hand over the DNS answers");
}

void DnsJournal::append(std::string_view lines) const {
  if (!write_all(file_.get(), lines)) log_warning("cannot hand over DNS answers: " + error_text());
}

std::string DnsJournal::read_new() {
  // What was discarded is a hole, and up to a page of zeros.
  const off_t start = lseek(file_.get(), offset_, SEEK_DATA);
  if (start < 0) return {};
  std::string text;
  std::array<char, 65536> block;
  for (ssize_t size = 0;
       (size = pread(file_.get(), block.data(), block.size(), start + std::ssize(text))) > 0;)
    text.append(block.data(), size);
  text.resize(text.rfind('\n') + 1);
  offset_ = start + std::ssize(text);
  return text.erase(0, text.find_first_not_of('\0'));
}

void DnsJournal::discard_read() const {
  if (offset_ > 0) fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, offset_);
}

}  // namespace postern
