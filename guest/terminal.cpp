#include "guest/terminal.hpp"

#include <fcntl.h>

namespace postern::guest {

Descriptor open_terminal(confine::GuestPlan& guest) {
  using confine::GrantedPath, confine::must;
  constexpr std::string_view action = "make a terminal";
  const confine::TerminalPlan& wanted = *guest.terminal;
  Descriptor master =
      confine::must_open(open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC), action);
  must(unlockpt(master.get()), action);
  const Descriptor inner =
      confine::must_open(ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), action);
  if (guest.plan.account.is_other_user)
    must(fchown(inner.get(), guest.plan.account.user, -1), action);
  setsid();
  must(ioctl(inner.get(), TIOCSCTTY, 0), action);
  must(tcsetattr(inner.get(), TCSANOW, &wanted.modes), action);
  must(ioctl(inner.get(), TIOCSWINSZ, &wanted.size), action);
  must(dup2(inner.get(), STDIN_FILENO), action);
  must(dup2(inner.get(), STDOUT_FILENO), action);
  if (wanted.has_errors) must(dup2(inner.get(), STDERR_FILENO), action);
  guest.plan.takes_terminal = true;
  // Where ttyname(3) will find it.
  guest.plan.view.places["/dev/console"] = {GrantedPath::Kind::device, GrantedPath::Access::write,
                                            ptsname(master.get())};
  return master;
}

}  // namespace postern::guest
