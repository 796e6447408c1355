// What a person does about questions, for the commands and the console alike. It all blocks, and a
// failure is a std::runtime_error with a sentence for that person.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "config/limits.hpp"
#include "proxy/approvals/sources.hpp"
#include "proxy/approvals/view.hpp"

namespace postern::approvals {

enum class Life : std::uint8_t {
  usual,  // Once for an ask rule, and else an hour.
  once,
  timed,
  always,
};

struct Allowance {
  std::string target;                // A question's id, a URL or a host.
  std::vector<std::string> methods;  // These two are for a URL or a host.
  std::string binary;
  Life life = Life::usual;
  Duration duration = std::chrono::hours(1);
};

struct Receipt {
  std::string text;  // Printable lines that say what was done.
  std::string json;  // The grant, as it is listed.
};

// Any thread may use it.
class Client {
 public:
  explicit Client(Selector selector) : selector_(std::move(selector)) {}

  // Requests are held for as long as the descriptor is open.
  Descriptor watch() const;
  // The questions, oldest first, and then the grants.
  std::vector<Listed> list(bool with_grants = true) const;
  // Without `rule`, `why_no_rule` and the answer "always", for which a policy must be read.
  std::vector<Listed> list_quickly(bool with_grants) const;
  Receipt allow(const Allowance& allowance) const;
  // Refuses a question, or revokes a grant.
  Receipt deny(const std::string& id, const std::string& reason) const;

 private:
  Selector selector_;
};

}  // namespace postern::approvals
