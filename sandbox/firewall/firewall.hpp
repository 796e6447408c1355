// The firewall of this thread's network namespace. Failures throw std::runtime_error, with the
// cause and the fix.
#pragma once

#include <cstdint>
#include <string>

namespace postern {

void require_firewall_rights();
// All of the script takes effect, or none of it.
void change_firewall(const std::string& script);
// The table as the kernel has it now. Empty if it has none of that name.
std::string list_table(const std::string& name);
// Goes up by one with each transaction, whoever makes it.
std::uint16_t firewall_generation();

}  // namespace postern
