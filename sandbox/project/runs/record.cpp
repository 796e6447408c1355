#include "sandbox/project/runs/record.hpp"

#include <chrono>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern::runs {
namespace {

constexpr std::string_view header = "postern run 1\n";
constexpr std::size_t max_listed = 100;

using List = std::vector<std::string>;

void append(List& list, std::string item) {
  if (list.size() < max_listed) list.push_back(std::move(item));
}

// A line for each value: its key, a space, and its bytes, which need not be UTF-8.
template <class AnyRecord, class Visitor>
void for_each_field(AnyRecord& record, const Visitor& visit) {
  visit("number", record.number);
  visit("undoes", record.undoes);
  visit("state", record.state);
  visit("command", record.command);
  visit("root", record.scope.root);
  visit("git_dir", record.scope.git_dir);
  visit("worktree_dir", record.scope.worktree_dir);
  visit("started", record.started);
  visit("ended", record.ended);
  visit("exit_status", record.exit_status);
  visit("before", record.before);
  visit("after", record.after);
  visit("audit_log", record.audit_log);
  visit("activity", record.activity);
  visit("beside", record.beside);
  visit("files_changed", record.files_changed);
  visit("lost_objects", record.lost_objects);
  visit("refs_changed", record.refs_changed);
  visit("runs_on_host", record.runs_on_host);
  visit("not_kept", record.not_kept);
  visit("lost", record.lost);
}

List values_of(const List& list) { return list; }
List values_of(const std::string& text) { return {text}; }
List values_of(std::int64_t number) { return {std::to_string(number)}; }
List values_of(Record::State state) { return values_of(static_cast<std::int64_t>(state)); }

void set(List& list, const std::string& value) { list.push_back(value); }
void set(std::string& text, const std::string& value) { text = value; }
template <class Number>
void set(Number& number, const std::string& value) {
  number = static_cast<Number>(parse_unsigned(value).value_or(0));
}

}  // namespace

void Record::note_not_kept(const checkpoint::Checkpoint& start) {
  for (const auto& entry : start.entries) {
    if (entry.is_left_out() && entry.kind != checkpoint::Kind::hidden)
      append(not_kept, scope.shown(entry.path));
  }
}

void Record::note_changes(const checkpoint::Changes& changes) {
  files_changed = std::ssize(changes.files);
  lost_objects = static_cast<std::int64_t>(changes.lost_objects);
  for (const auto& ref : changes.refs) append(refs_changed, ref.name);
  for (const auto& file : changes.files) {
    if (file.runs_on_host) append(runs_on_host, scope.shown(file.either().path));
    if (file.before != nullptr && file.before->is_left_out())
      append(lost, scope.shown(file.before->path));
  }
}

std::int64_t milliseconds_now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

std::string serialize(const Record& record) {
  std::string text(header);
  for_each_field(record, [&](std::string_view key, const auto& field) {
    for (const auto& value : values_of(field)) {
      text.append(key).push_back(' ');
      for (const char c : value) text += c == '%' ? "%25" : c == '\n' ? "%0A" : std::string(1, c);
      text.push_back('\n');
    }
  });
  return text;
}

std::optional<Record> parse_record(std::string_view text) {
  if (!text.starts_with(header)) return std::nullopt;
  Record record;
  for (const auto line : split(text.substr(header.size()), '\n')) {
    const auto value = percent_decode(cut(line, ' ').second);
    if (!value) return std::nullopt;
    for_each_field(record, [&](std::string_view key, auto& field) {
      if (key == cut(line, ' ').first) set(field, *value);
    });
  }
  if (record.number == 0 || record.scope.root.empty()) return std::nullopt;
  return record;
}

}  // namespace postern::runs
