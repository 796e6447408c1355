#include "config/approvals.hpp"

#include <filesystem>
#include <memory>

#include "base/text.hpp"
#include "config/field.hpp"

namespace postern {
namespace {

constexpr std::chrono::hours max_hold{1};

Duration read_hold(const Field& field, Duration usual) {
  if (!field.is_map() && !field.is_list() && list_has("0,0s,off", field.text().value_or("-")))
    return {};
  const Duration hold = field.duration().value_or(usual);
  if (hold > max_hold) field.error("a request can be held for 1h at most");
  return hold;
}

std::vector<std::string> read_notify(const Field& field) {
  std::vector<std::string> words;
  for (const auto& item : field.one_or_more()) {
    const std::string word = item.text().value_or("");
    if (!words.empty() || !contains(word, "/")) {
      words.push_back(word);
    } else {
      words.push_back(std::filesystem::absolute(item.path().value_or(word)));
    }
    if (!field.is_list() && contains(word, " "))
      field.error("no shell reads this, so list the program and its arguments: [program, first]");
  }
  return words;
}

}  // namespace

const ApprovalSettings& approval_settings(const Settings& settings) {
  static const ApprovalSettings defaults;
  return settings.approvals ? *settings.approvals : defaults;
}

void read_approvals(const Field& field, Settings& settings) {
  ApprovalSettings approvals;
  if (field.is_map()) {
    field.expect_keys({"hold", "notify"});
    approvals.hold = read_hold(field["hold"], approvals.hold);
    approvals.notify = read_notify(field["notify"]);
  } else {
    approvals.is_on =
        field.keyword<bool>({{"on", true}, {"off", false}, {"true", true}, {"false", false}})
            .value_or(true);
  }
  settings.approvals = std::make_shared<const ApprovalSettings>(std::move(approvals));
}

}  // namespace postern
