#include "sandbox/native/channel.hpp"

#include <array>
#include <cstring>

#include <sys/socket.h>

namespace postern::confine {
namespace {

constexpr std::size_t max_note_bytes = std::size_t{64} << 10;

struct Envelope {
  explicit Envelope(std::string& bytes) : part{bytes.data(), bytes.size()} {}

  iovec part;
  alignas(cmsghdr) std::array<char, 256> extras{};
  msghdr header{.msg_iov = &part,
                .msg_iovlen = 1,
                .msg_control = extras.data(),
                .msg_controllen = extras.size()};
};

}  // namespace

Channel::Channel(int socket) : socket_(socket) {
  const int on = 1;
  must(setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on), "make a channel");
}

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends{};
  must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a channel");
  return {Channel(ends[0]), Channel(ends[1])};
}

void Channel::send(Word word, std::string_view text,
                   std::span<const Descriptor> descriptors) const {
  std::string bytes = static_cast<char>(word) + std::string(text);
  Envelope envelope(bytes);
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  *rights = {CMSG_LEN(descriptors.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  for (std::size_t index = 0; index < descriptors.size(); ++index) {
    const int number = descriptors[index].get();
    std::memcpy(CMSG_DATA(rights) + index * sizeof number, &number, sizeof number);
  }
  envelope.header.msg_controllen = descriptors.empty() ? 0 : rights->cmsg_len;
  if (sendmsg(socket_.get(), &envelope.header, MSG_NOSIGNAL) < 0 && errno != EPIPE &&
      errno != ECONNRESET)
    must(-1, "write to the sandbox's channel");
}

std::optional<Note> Channel::receive() const {
  std::string bytes(max_note_bytes, '\0');
  Envelope envelope(bytes);
  ssize_t size = recvmsg(socket_.get(), &envelope.header, MSG_CMSG_CLOEXEC);
  // An end that left a note unread is reported first, and its own last words after that.
  if (size < 0 && errno == ECONNRESET)
    size = recvmsg(socket_.get(), &envelope.header, MSG_CMSG_CLOEXEC);
  if (size <= 0) return std::nullopt;
  Note note{static_cast<Word>(bytes.front()), bytes.substr(1, size - 1)};
  for (cmsghdr* extra = CMSG_FIRSTHDR(&envelope.header); extra != nullptr;
       extra = CMSG_NXTHDR(&envelope.header, extra)) {
    std::vector<int> numbers((extra->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(extra), numbers.size() * sizeof(int));
    if (extra->cmsg_type == SCM_CREDENTIALS) note.sender = numbers.front();
    if (extra->cmsg_type != SCM_RIGHTS) continue;
    for (const int number : numbers) note.descriptors.emplace_back(number);
  }
  if (note.word == Word::failed) throw std::runtime_error(note.text);
  return note;
}

Note Channel::expect(Word word) const {
  auto note = receive();
  if (!note || note->word != word)
    throw std::runtime_error("the sandbox ended while it was being set up");
  return std::move(*note);
}

}  // namespace postern::confine
