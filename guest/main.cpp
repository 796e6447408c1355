// postern's guest program: the first process of a container or of a virtual machine. It is static,
// so that it runs in any image, and loads nothing from there.
#include "guest/container_entry.hpp"
#include "guest/machine_init.hpp"

int main(int count, char** words) {
  // The kernel starts it as /init.
  if (std::string_view(words[0]) == "/init") postern::guest::run_machine();
  return count == 2 ? postern::guest::run_container(words[1]) : 2;
}
