#include "console/screens/new_ways.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <stdexcept>
#include <utility>

#include "advisor/suggest/scopes.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace postern::console {

NewWays ways_opened_by(const approvals::Question& question,
                       const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload) {
  Diagnostics diagnostics;
  std::vector<PolicyText> texts;
  for (const auto& path :
       policy_files(workload.policy_files.value_or(snapshot->settings.policy), diagnostics))
    texts.push_back({path, std::string(without_byte_order_mark(read_whole(path).value_or("")))});
  if (texts.empty()) texts.push_back({"policy", "version: 1\n"});
  const auto before = parse_policy(texts, diagnostics);
  if (!before) throw std::runtime_error("the policy is not valid");
  const auto change = suggest::change_for(texts, *before, question, true);
  texts.at(change.file).text = change.text;
  const auto after = parse_policy(texts, diagnostics);
  if (!after) throw std::runtime_error("no rule can stand for it");

  std::map<std::string_view, const Entry*> known;
  for (const Entry& entry : before->entries()) known[entry.key] = &entry;
  std::vector<authority::Way> ways;
  for (const Entry& entry : after->entries()) {
    const auto same = known.find(entry.key);
    if (same != known.end() && same->second->fingerprint == entry.fingerprint) continue;
    std::ranges::move(authority::report_on_adding(snapshot, workload, entry).ways,
                      std::back_inserter(ways));
  }
  return {change.rule, std::move(ways)};
}

}  // namespace postern::console
