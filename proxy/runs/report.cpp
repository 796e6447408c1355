#include "proxy/runs/report.hpp"

#include <array>
#include <ctime>

#include <boost/json.hpp>
#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

using boost::json::array;
using boost::json::object;
using runs::Record;

constexpr std::size_t max_named = 8;
constexpr std::size_t max_refusals = 20;

std::string formatted(std::int64_t milliseconds, const char* format,
                      std::tm* (*convert)(const std::time_t*, std::tm*)) {
  const std::time_t time = milliseconds / 1000;
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, convert(&time, &parts))};
}

std::string duration(std::int64_t milliseconds) {
  const std::int64_t seconds = std::max<std::int64_t>(milliseconds, 0) / 1000;
  if (seconds < 60) return fmt::format("{} s", seconds);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
}

array printable_array(const std::vector<std::string>& items) {
  array all;
  for (const auto& item : items) all.emplace_back(printable(item));
  return all;
}

object activity_in(const Record& run) {
  boost::system::error_code damaged;
  const auto stored = boost::json::parse(run.activity, damaged);
  if (stored.is_object()) return stored.get_object();
  // It is still at work, or was killed.
  return boost::json::parse(serialize(activity_of(run, Policy()))).as_object();
}

std::string text(const boost::json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : boost::json::serialize(value);
}

std::string changes_of(const Record& run) {
  if (run.before.empty()) return "not known, since it has no checkpoint";
  if (run.after.empty()) return fmt::format("see postern diff {}", run.number);
  if (run.files_changed == 0 && run.refs_changed.empty()) return "no files";
  return counted(run.files_changed, "file") +
         (run.refs_changed.empty() ? "" : "; " + first_few(run.refs_changed));
}

std::string labelled(std::string_view label, const std::string& content) {
  return content.empty() ? "" : fmt::format("  {:<9} {}\n", label, content);
}

}  // namespace

std::string log_time(std::int64_t milliseconds) {
  return fmt::format("{}.{:03}", formatted(milliseconds, "%Y-%m-%dT%H:%M:%S", gmtime_r),
                     milliseconds % 1000);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string first_few(const std::vector<std::string>& items) {
  std::vector<std::string> named;
  for (std::size_t i = 0; i < std::min(items.size(), max_named); ++i)
    named.push_back(printable(items[i].substr(0, 300)));
  const std::size_t more = items.size() - named.size();
  return join(named, ", ") + (more == 0 ? "" : fmt::format(" and {} more", more));
}

Activity activity_of(const Record& run, const Policy& policy) {
  return read_activity(run.audit_log, policy, log_time(run.started),
                       run.ended == 0 ? "" : log_time(run.ended));
}

std::string serialize(const Activity& activity) {
  object hosts;
  for (const auto& [host, count] : activity.hosts) hosts[printable(host)] = count;
  array pushes;
  for (const auto& push : activity.pushes) {
    pushes.push_back(object{{"repository", printable(push.repository)},
                            {"ref", printable(push.ref)},
                            {"deletes", push.deletes}});
  }
  object tokens;
  for (const auto& [model, sum] : activity.tokens) {
    tokens[printable(model)] = object{{"calls", sum.calls},
                                      {"input", sum.input},
                                      {"cached", sum.cached},
                                      {"output", sum.output},
                                      {"estimated", sum.is_estimate}};
  }
  array refusals;
  for (const auto& [kind, count] : activity.ranked_refusals()) {
    if (refusals.size() == max_refusals) break;
    refusals.push_back(
        object{{"count", count}, {"request", kind.text()}, {"reason", printable(kind.reason)}});
  }
  return boost::json::serialize(object{{"pushes", pushes},
                                       {"hosts", hosts},
                                       {"tokens", tokens},
                                       {"refused", activity.refused},
                                       {"refusals", refusals}});
}

std::string headline_of(const Record& run) {
  constexpr std::size_t max_command = 100;
  std::string end = run.state == Record::State::running ? "running" : "interrupted";
  if (run.state == Record::State::finished)
    end = fmt::format("{}, exit {}", duration(run.ended - run.started), run.exit_status);
  return fmt::format("run {}: {}{} ({}, {})", run.number,
                     printable(run.command.substr(0, max_command)),
                     run.command.size() > max_command ? "..." : "",
                     formatted(run.started, "%Y-%m-%d %H:%M", localtime_r), end);
}

std::string details_of(const Record& run, bool with_refusals) {
  const object activity = activity_in(run);
  std::vector<std::string> pushes;
  for (const auto& push : activity.at("pushes").as_array()) {
    pushes.push_back(fmt::format("{} {} {}", text(push.at("ref")),
                                 push.at("deletes").as_bool() ? "deleted from" : "to",
                                 text(push.at("repository"))));
  }
  std::vector<std::string> hosts;
  for (const auto& host : activity.at("hosts").as_object())
    hosts.push_back(fmt::format("{} ({})", std::string(host.key()), text(host.value())));
  std::vector<std::string> tokens;
  for (const auto& model : activity.at("tokens").as_object()) {
    const auto& sum = model.value();
    tokens.push_back(fmt::format("{} ({}{} in, {} out)", std::string(model.key()),
                                 sum.at("estimated").as_bool() ? "about " : "",
                                 text(sum.at("input")), text(sum.at("output"))));
  }
  std::vector<std::string> refusals;
  for (const auto& refusal : activity.at("refusals").as_array())
    refusals.push_back(text(refusal.at("request")));
  std::string lines = labelled("changed", changes_of(run)) +
                      labelled("beside", run.beside.empty() ? "" : "run " + first_few(run.beside)) +
                      labelled("not kept", first_few(run.not_kept)) +
                      labelled("pushed", first_few(pushes)) + labelled("hosts", first_few(hosts)) +
                      labelled("tokens", first_few(tokens));
  if (with_refusals && !refusals.empty())
    lines += labelled("refused", text(activity.at("refused")) + ": " + first_few(refusals));
  return lines;
}

std::vector<std::string> warnings_of(const Record& run) {
  std::vector<std::string> warnings;
  if (!run.runs_on_host.empty()) {
    warnings.push_back(fmt::format("run {} changed what the host may run by itself: {}", run.number,
                                   first_few(run.runs_on_host)));
  }
  if (run.lost_objects > 0) {
    warnings.push_back(
        fmt::format("run {0} destroyed {1} of git's objects; postern undo {0} brings "
                    "them back",
                    run.number, counted(run.lost_objects, "file")));
  }
  if (!run.lost.empty() && run.undoes == 0) {
    warnings.push_back(
        fmt::format("run {} changed or deleted what the checkpoint does not keep: {}", run.number,
                    first_few(run.lost)));
  }
  return warnings;
}

std::string json_of(const Record& run) {
  constexpr std::array states{"running", "finished", "interrupted"};
  const auto only_if = [](bool is_known, boost::json::value value) {
    return is_known ? std::move(value) : boost::json::value();
  };
  const bool is_finished = run.state == Record::State::finished;
  array beside;
  for (const auto& number : run.beside) beside.emplace_back(parse_unsigned(number).value_or(0));
  object all{{"id", run.number},
             {"command", printable(run.command)},
             {"folder", printable(run.scope.root)},
             {"state", states.at(static_cast<std::size_t>(run.state))},
             {"started", log_time(run.started) + "Z"},
             {"ended", only_if(is_finished, boost::json::string(log_time(run.ended) + "Z"))},
             {"exit_status", only_if(is_finished, run.exit_status)},
             {"undoes", only_if(run.undoes != 0, run.undoes)},
             {"beside", beside},
             {"checkpoint", !run.before.empty()},
             {"not_kept", printable_array(run.not_kept)},
             {"files_changed", only_if(!run.after.empty(), run.files_changed)},
             {"refs_changed", printable_array(run.refs_changed)},
             {"runs_on_host", printable_array(run.runs_on_host)},
             {"warnings", printable_array(warnings_of(run))}};
  for (const auto& member : activity_in(run)) all[member.key()] = member.value();
  std::error_code absent;
  all["audit_log"] = only_if(std::filesystem::exists(run.audit_log, absent),
                             boost::json::string(printable(run.audit_log)));
  return boost::json::serialize(all);
}

}  // namespace postern
