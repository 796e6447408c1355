// From needs to the YAML that grants them.
#pragma once

#include "advisor/suggest/needs.hpp"

namespace postern::suggest {

// A new entry, in block style and not indented.
struct NewEntry {
  Authority authority;
  std::string text;
};

// Every GraphQL endpoint that covers a path must allow an operation, so no new entry can help.
struct NewRules {
  const Endpoint* endpoint;
  std::vector<std::string> rules;  // Each a flow mapping.
};

struct Draft {
  std::vector<NewEntry> entries;
  std::vector<NewRules> rules;
};

Draft draft(const Policy& policy, Needs& needs);

}  // namespace postern::suggest
