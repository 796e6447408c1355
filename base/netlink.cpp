#include "base/netlink.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include <arpa/inet.h>
#include <sys/socket.h>

namespace postern {
namespace {

template <class Head>
Head head_of(std::string_view bytes) {
  Head head{};
  bytes.copy(reinterpret_cast<char*>(&head), sizeof head);
  return head;
}

void skip_aligned(std::string_view& bytes, std::size_t size) {
  bytes.remove_prefix(std::min<std::size_t>(NLMSG_ALIGN(size), bytes.size()));
}

}  // namespace

Descriptor open_netlink(int family) {
  return Descriptor(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, family));
}

void NetlinkBatch::begin(int type, int flags) {
  last_request_ = size_;
  const nlmsghdr head{.nlmsg_type = static_cast<std::uint16_t>(type),
                      .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags)};
  append({reinterpret_cast<const char*>(&head), sizeof head});
}

void NetlinkBatch::append(std::string_view bytes) {
  if (size_ + NLMSG_ALIGN(bytes.size()) > bytes_.size())
    throw std::length_error("a netlink request is too long");
  std::ranges::copy(bytes, bytes_.begin() + size_);
  size_ += NLMSG_ALIGN(bytes.size());
  const auto length = static_cast<std::uint32_t>(size_ - last_request_);
  std::memcpy(&bytes_[last_request_], &length, sizeof length);
}

void NetlinkBatch::bytes(int type, std::string_view value) {
  const nlattr head{static_cast<std::uint16_t>(sizeof head + value.size()),
                    static_cast<std::uint16_t>(type)};
  append({reinterpret_cast<const char*>(&head), sizeof head});
  append(value);
}

void NetlinkBatch::text(int type, const char* value) {
  bytes(type, {value, std::strlen(value) + 1});
}

void NetlinkBatch::big_endian(int type, std::uint32_t value) { raw(type, htonl(value)); }

void NetlinkBatch::nest(int type, const std::function<void()>& fill) {
  const std::size_t start = size_;
  bytes(type | NLA_F_NESTED, {});
  fill();
  const auto length = static_cast<std::uint16_t>(size_ - start);
  std::memcpy(&bytes_[start], &length, sizeof length);
}

// The kernel has acted by the time that send(2) returns, and queues each next part of a dump as the
// last is read. So there is never an answer to wait for.
bool NetlinkBatch::send(int socket, const std::function<void(std::string_view)>& on_answer) const {
  if (::send(socket, bytes_.data(), size_, 0) < 0) return false;
  alignas(nlmsghdr) std::array<char, 32768> buffer;
  int error = 0;
  for (ssize_t size = 0; (size = recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
    for (std::string_view rest(buffer.data(), size); rest.size() >= sizeof(nlmsghdr);) {
      const auto head = head_of<nlmsghdr>(rest);
      if (head.nlmsg_len < sizeof head) break;
      const auto payload = rest.substr(sizeof head, head.nlmsg_len - sizeof head);
      if (head.nlmsg_type == NLMSG_ERROR && error == 0) error = -head_of<int>(payload);
      if (head.nlmsg_type >= NLMSG_MIN_TYPE && on_answer) on_answer(payload);
      skip_aligned(rest, head.nlmsg_len);
    }
  }
  errno = error;
  return error == 0;
}

std::string_view netlink_attribute(std::string_view attributes, int type) {
  while (attributes.size() >= sizeof(nlattr)) {
    const auto head = head_of<nlattr>(attributes);
    if (head.nla_len < sizeof head) break;
    if ((head.nla_type & NLA_TYPE_MASK) == type)
      return attributes.substr(sizeof head, head.nla_len - sizeof head);
    skip_aligned(attributes, head.nla_len);
  }
  return {};
}

}  // namespace postern
