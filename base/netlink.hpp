// Messages to and from the kernel, over netlink(7).
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include <linux/netlink.h>

#include "base/descriptor.hpp"

namespace postern {

Descriptor open_netlink(int family);

// One or more requests, which go to the kernel in one piece.
class NetlinkBatch {
 public:
  template <class Body>
  void begin(int type, int flags, const Body& body) {
    begin(type, flags);
    append({reinterpret_cast<const char*>(&body), sizeof body});
  }

  // Attributes, for the request that was begun last.
  void bytes(int type, std::string_view value);
  void text(int type, const char* value);
  void big_endian(int type, std::uint32_t value);
  template <class T>
  void raw(int type, T value) {
    bytes(type, {reinterpret_cast<const char*>(&value), sizeof value});
  }
  void nest(int type, const std::function<void()>& fill);

  // Calls `on_answer` with the payload of each answer. False after an error, such as "not found",
  // and then errno says which.
  bool send(int socket, const std::function<void(std::string_view)>& on_answer = {}) const;

 private:
  void begin(int type, int flags);
  void append(std::string_view bytes);

  alignas(nlmsghdr) std::array<char, 4096> bytes_{};
  std::size_t size_ = 0;
  std::size_t last_request_ = 0;
};

// The payload of the attribute of this type, if it is among `attributes`.
std::string_view netlink_attribute(std::string_view attributes, int type);

}  // namespace postern
