#include "proxy/state/approval_json.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>
#include <fmt/chrono.h>

#include "base/json/write.hpp"

namespace postern::approvals {
namespace {

using Json = boost::json::value;

constexpr int format_version = 1;
constexpr auto kind_names = std::to_array<std::string_view>({"for", "once", "always", "denied"});

template <class Given, class T>
concept Is = std::is_same_v<std::remove_const_t<Given>, T>;

// Each of these calls `member` with the name and the value of all that is saved.
void for_members(Is<Scope> auto& scope, const auto& member) {
  member("binary", scope.binary);
  member("host", scope.host);
  member("port", scope.port);
  member("method", scope.method);
  member("path", scope.path);
  member("is_glob", scope.is_glob);
  member("protocol", scope.protocol);
  member("operations", scope.operations);
}

void for_members(Is<Question> auto& question, const auto& member) {
  member("id", question.id);
  member("key", question.key);
  member("workload", question.workload);
  member("project", question.project);
  member("policy_files", question.policy_files);
  member("config_file", question.config_file);
  member("binary", question.binary);
  member("ancestors", question.ancestors);
  member("host", question.host);
  member("port", question.port);
  member("method", question.method);
  member("other_methods", question.other_methods);
  member("path", question.path);
  member("query", question.query);
  member("protocol", question.protocol);
  member("operations", question.operations);
  member("arguments", question.arguments);
  member("is_exact", question.is_exact);
  member("credentials", question.credentials);
  member("reason", question.reason);
  member("message", question.message);
  member("is_proposal", question.is_proposal);
  member("topics", question.topics);
  member("scopes", question.scopes);
  member("fingerprint", question.fingerprint);
  member("push", question.push);
  member("is_prelude", question.is_prelude);
  member("first", question.first);
  member("count", question.count);
  member("last", question.last);
  member("held_until", question.held_until);
}

void for_members(Is<Answer> auto& answer, const auto& member) {
  member("id", answer.id);
  member("kind", answer.kind);
  member("about", answer.about);
  member("topics", answer.topics);
  member("scopes", answer.scopes);
  member("expires", answer.expires);
  member("user", answer.user);
  member("reason", answer.reason);
  member("is_spent", answer.is_spent);
}

void for_members(Is<Listing> auto& listing, const auto& member) {
  member("workload", listing.workload);
  member("account", listing.account);
  member("project", listing.project);
  member("is_on", listing.is_on);
  member("policy_files", listing.policy_files);
  member("questions", listing.questions);
  member("grants", listing.grants);
}

void for_members(Is<Order> auto& order, const auto& member) {
  member("workload", order.workload);
  member("id", order.id);
  member("scopes", order.scopes);
  member("kind", order.kind);
  member("milliseconds", order.milliseconds);
  member("reason", order.reason);
  member("without_grants", order.without_grants);
}

void for_members(Is<Event> auto& event, const auto& member) {
  member("answer", event.answer);
  member("what", event.what);
  member("uid", event.uid);
  member("given", event.given);
}

template <class T>
concept IsList = Is<T, std::vector<typename T::value_type>>;

template <class T>
Json write(const T& value) {
  if constexpr (std::is_integral_v<T> || Is<T, std::string>) {
    return Json(value);
  } else if constexpr (Is<T, Time>) {
    return value.time_since_epoch().count();
  } else if constexpr (Is<T, Answer::Kind>) {
    return Json(name_of(value));
  } else if constexpr (IsList<T>) {
    boost::json::array items;
    for (const auto& item : value) items.push_back(write(item));
    return items;
  } else {
    boost::json::object members;
    for_members(value, [&](std::string_view name, const auto& member) {
      if constexpr (requires { member.empty(); }) {
        if (member.empty()) return;
      }
      members[name] = write(member);
    });
    return members;
  }
}

// Throws at a value of another type.
template <class T>
void read(const Json& json, T& value) {
  if constexpr (Is<T, bool>) {
    value = json.as_bool();
  } else if constexpr (std::is_integral_v<T>) {
    value = json.to_number<T>();
  } else if constexpr (Is<T, std::string>) {
    value = std::string_view(json.as_string());
  } else if constexpr (Is<T, Time>) {
    value = Time(Time::duration(json.as_int64()));
  } else if constexpr (Is<T, Answer::Kind>) {
    const auto found = std::ranges::find(kind_names, std::string_view(json.as_string()));
    if (found == kind_names.end()) throw std::invalid_argument("no kind of answer");
    value = static_cast<Answer::Kind>(found - kind_names.begin());
  } else if constexpr (IsList<T>) {
    for (const Json& item : json.as_array()) read(item, value.emplace_back());
  } else {
    for_members(value, [&](std::string_view name, auto& member) {
      if (const Json* found = json.as_object().if_contains(name)) read(*found, member);
    });
  }
}

}  // namespace

template <class T>
std::string to_json(const T& value) {
  Json object = write(value);
  object.as_object()["version"] = format_version;
  return json::serialize(object);
}

template <class T>
std::optional<T> from_json(std::string_view text) {
  try {
    const Json object = boost::json::parse(text);
    if (object.at("version") != format_version) return std::nullopt;
    T value;
    read(object, value);
    return value;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

template std::string to_json(const Question&);
template std::string to_json(const Answer&);
template std::string to_json(const Listing&);
template std::string to_json(const Order&);
template std::string to_json(const Event&);
template std::optional<Question> from_json(std::string_view);
template std::optional<Answer> from_json(std::string_view);
template std::optional<Listing> from_json(std::string_view);
template std::optional<Order> from_json(std::string_view);
template std::optional<Event> from_json(std::string_view);

std::string_view name_of(Answer::Kind kind) {
  return kind_names.at(static_cast<std::size_t>(kind));
}

std::string format_time(Time time) {
  return fmt::format("{:%FT%T}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

}  // namespace postern::approvals
