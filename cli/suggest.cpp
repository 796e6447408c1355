#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/suggest/splice.hpp"
#include "config/load_policy.hpp"

namespace postern {
namespace {

using namespace suggest;

// The first error, if there is one.
std::optional<std::string> fault_in(const std::string& text) {
  Diagnostics diagnostics;
  parse_policy(text, diagnostics);
  for (const auto& diagnostic : diagnostics.sorted()) {
    if (diagnostic.severity == Diagnostic::Severity::error) return diagnostic.message;
  }
  return std::nullopt;
}

// Finds what would make the policy invalid by halving, since each try reads all of it again.
class Sieve {
 public:
  Sieve(const std::string& text, Needs& needs) : text_(text), needs_(needs) {}

  template <class Item>
  void add(std::vector<Item>& kept_items, std::span<const Item> items) {
    if (items.empty()) return;
    if (tries_left_ == 0) {
      for (const Item& item : items)
        needs_.note(place_of(item), "it was not tried, since so much else must be added by hand");
      return;
    }
    --tries_left_;
    kept_items.insert(kept_items.end(), items.begin(), items.end());
    const auto fault = fault_in(splice(text_, kept));
    if (!fault) return;
    kept_items.resize(kept_items.size() - items.size());
    if (items.size() == 1)
      return needs_.note(place_of(items[0]), "what it needs must be added by hand: " + *fault);
    add(kept_items, items.first(items.size() / 2));
    add(kept_items, items.subspan(items.size() / 2));
  }

  Draft kept;

 private:
  static Authority place_of(const NewEntry& entry) { return entry.authority; }
  static Authority place_of(const NewRules& rules) {
    return {rules.endpoint->host, rules.endpoint->ports.front()};
  }

  const std::string& text_;
  Needs& needs_;
  int tries_left_ = 200;
};

// The policy with as much of the draft as leaves it valid.
std::string extend(const std::string& text, const Draft& whole, Needs& needs) {
  if (auto extended = splice(text, whole); !fault_in(extended)) return extended;
  Sieve sieve(text, needs);
  sieve.add(sieve.kept.entries, std::span(whole.entries));
  sieve.add(sieve.kept.rules, std::span(whole.rules));
  return splice(text, sieve.kept);
}

int print_suggestion(const Arguments& arguments) {
  Diagnostics diagnostics;
  const auto file = arguments.one("--policy");
  const auto text =
      file ? read_text_file(*file, YamlDocument::max_file_bytes, diagnostics) : "version: 1\n";
  const auto policy = text ? parse_policy(*text, diagnostics) : nullptr;
  if (!policy) {
    for (Diagnostic diagnostic : diagnostics.sorted()) {
      diagnostic.source.file = source_named(file.value_or("")).file;
      fmt::print(stderr, "{}\n", diagnostic.text());
    }
    return exit_usage;
  }

  Needs needs(*policy);
  std::optional<std::string> workload;
  read_audit(arguments, [&](const AuditRecord& record) {
    if (!record.breaks_policy() || record.reason == "workload_unknown") return;
    if (!workload) workload = record.workload;
    if (workload != record.workload) {
      throw std::runtime_error(
          fmt::format("the log has refusals of both {} and {}; choose one with --workload",
                      *workload, record.workload));
    }
    needs.add(record);
  });
  const Draft additions = draft(*policy, needs);
  fmt::print("{}", extend(*text, additions, needs));
  for (const auto& note : needs.notes()) fmt::print(stderr, "left out: {}\n", note);
  if (additions.entries.empty() && additions.rules.empty())
    fmt::print(stderr, "there is nothing to add\n");
  return exit_yes;
}

}  // namespace

Command suggest_command() {
  auto options = audit_source_options();
  options.push_back({"--policy", "FILE", "The policy to add to, whose text is kept"});
  return {"suggest", "Print the narrowest policy that allows what was refused or audited",
          "postern suggest --policy policy.yaml audit.jsonl > next.yaml", std::move(options),
          print_suggestion};
}

}  // namespace postern
