// State that outlives a snapshot. Each interface is declared by the filter that uses it, and
// implemented in proxy/state/.
#pragma once

namespace postern {

class Budgets;
class Cooldowns;
class Secrets;

// Offline, as in `postern explain`, every member is null.
struct Services {
  Secrets* secrets = nullptr;
  Budgets* budgets = nullptr;
  Cooldowns* cooldowns = nullptr;
};

}  // namespace postern
