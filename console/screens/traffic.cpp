// The traffic screen: the newest records from memory, and older ones from the logs.
#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <ranges>
#include <set>

#include <boost/json/value.hpp>

#include "console/screens/json.hpp"
#include "console/screens/routes.hpp"
#include "console/sources/log_file.hpp"

namespace postern::console {
namespace {

constexpr std::uint64_t usual_row_limit = 100;
constexpr std::uint64_t max_row_limit = 1000;
constexpr std::chrono::seconds search_timeout{8};

RowFilter filter_in(const Parameters& parameters) {
  return {parameters.text("group"), parameters.text("outcome"), parameters.text("q")};
}

boost::json::array json_rows(const std::vector<Row>& rows) {
  boost::json::array all;
  for (const Row& row : rows) {
    all.emplace_back(boost::json::object{{"instance", row.instance},
                                         {"group", row.group},
                                         {"outcome", name_of(row.outcome)},
                                         {"record", json_object_in(row.line)}});
  }
  return all;
}

boost::json::array json_groups(const std::vector<Instance>& instances) {
  std::map<std::string, Instance> groups;
  for (const Instance& instance : instances)
    groups.try_emplace(instance.group, instance).first->second.is_running |= instance.is_running;
  boost::json::array all;
  for (const auto& [group, instance] : groups) all.emplace_back(json_instance(instance));
  return all;
}

boost::json::object json_chart(const RecentRows::View& view) {
  boost::json::array allowed;
  boost::json::array refused;
  for (const auto& counts : view.buckets) {
    allowed.emplace_back(counts.allowed);
    refused.emplace_back(counts.refused);
  }
  return {{"start", view.first_bucket},
          {"step", RecentRows::bucket_length.count()},
          {"counted_since", view.counted_since},
          {"allowed", std::move(allowed)},
          {"refused", std::move(refused)}};
}

// The one that was written last comes first.
std::vector<Instance> with_logs(std::vector<Instance> instances, const RowFilter& filter) {
  std::multimap<std::filesystem::file_time_type, Instance, std::greater<>> by_age;
  std::set<std::filesystem::path> seen;
  for (Instance& instance : instances | std::views::reverse) {
    std::error_code missing;
    const auto written = std::filesystem::last_write_time(instance.audit_log, missing);
    if (!missing && (filter.group.empty() || instance.group == filter.group) &&
        seen.insert(instance.audit_log).second)
      by_age.emplace(written, std::move(instance));
  }
  instances.clear();
  for (auto& [written, instance] : by_age) instances.push_back(std::move(instance));
  return instances;
}

}  // namespace

boost::json::object list_traffic(Context& context, const Parameters& parameters) {
  const auto view = context.rows->view(filter_in(parameters),
                                       parameters.number("limit", usual_row_limit, max_row_limit));
  boost::json::array damaged;
  for (const auto& [log, lines] : view.damaged)
    damaged.emplace_back(boost::json::object{{"log", log}, {"lines", lines}});
  return {{"rows", json_rows(view.rows)},
          {"has_all", view.has_all},
          {"chart", json_chart(view)},
          {"groups", json_groups(context.inventory.instances())},
          {"damaged", std::move(damaged)}};
}

boost::json::object search_logs(Context& context, const Parameters& parameters) {
  const RowFilter filter = filter_in(parameters);
  const std::size_t limit = parameters.number("limit", usual_row_limit, max_row_limit);
  const auto deadline = std::chrono::steady_clock::now() + search_timeout;
  std::vector<Row> rows;
  bool is_cut = false;
  for (const Instance& instance : with_logs(context.inventory.instances(), filter)) {
    const std::string oldest_wanted = limit > 0 && rows.size() == limit ? rows.back().time : "";
    std::size_t lines = 0;
    std::size_t found = 0;
    read_backwards(instance.audit_log, [&](std::string_view line) {
      if (++lines % 1024 == 0 && std::chrono::steady_clock::now() > deadline) is_cut = true;
      auto row = filter.might_fit(line) ? Row::parse(line, instance) : std::nullopt;
      if (row && row->time < oldest_wanted) return false;
      if (row && row->outcome != Row::Outcome::open && filter.fits(*row)) {
        rows.push_back(std::move(*row));
        ++found;
      }
      return found < limit && !is_cut;
    });
    std::ranges::sort(rows, std::greater<>(), &Row::time);
    rows.resize(std::min(rows.size(), limit));
    if (is_cut) break;
  }
  return {{"rows", json_rows(rows)}, {"is_cut", is_cut}};
}

}  // namespace postern::console
