#include "filters/authorizers/graphql_operations.hpp"

#include <array>
#include <iterator>
#include <map>
#include <utility>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/graphql/envelope.hpp"
#include "filters/graphql/lexer.hpp"
#include "filters/graphql/parser.hpp"
#include "filters/whole_body.hpp"

namespace postern::authorizers {
namespace {

// A variable is copied wherever it is used. This bounds what that adds to the request's own size.
constexpr std::size_t max_copied_bytes = std::size_t{4} << 20;
constexpr std::array<std::string_view, 3> type_names{"query", "mutation", "subscription"};

class Describer {
 public:
  Describer(std::size_t request_bytes, boost::json::array& operations)
      : bytes_left_(request_bytes + max_copied_bytes), operations_(operations) {}

  std::optional<Refusal> add(const Result<graphql::Envelope>& envelope);

 private:
  void index(json::Value variables);
  boost::json::value describe(const graphql::Value& value);
  boost::json::value describe_variable(std::string_view name);
  bool spend(std::size_t bytes);
  void fail(Refusal why) {
    if (!fault_) fault_ = std::move(why);
  }

  std::size_t bytes_left_;
  boost::json::array& operations_;
  graphql::Operation operation_;
  std::multimap<std::string, json::Member> given_;  // By name in lower case.
  std::optional<Refusal> fault_;
};

void Describer::index(json::Value variables) {
  given_.clear();
  // Some servers would parse a string as JSON, and others would use the defaults.
  if (!variables.text().empty() || !variables.items().empty())
    fail(malformed("'variables' is not a JSON object"));
  if (auto refusal = check_keys(variables)) fail(std::move(*refusal));
  for (const json::Member member : variables.members())
    given_.emplace(lowercase(member.key), member);
}

boost::json::value Describer::describe_variable(std::string_view name) {
  const auto definition = operation_.variables.find(name);
  const auto [first, last] = given_.equal_range(lowercase(name));
  const bool is_given = first != last;
  if (definition == operation_.variables.end() ||
      (is_given && (std::next(first) != last || first->second.key != name))) {
    fail(malformed(
        fmt::format("the variable ${:.100} is not defined, or is given in another case", name)));
    return nullptr;
  }
  if (!is_given) return describe(definition->second);
  return spend(first->second.value.source().size()) ? json::copy_of(first->second.value) : nullptr;
}

bool Describer::spend(std::size_t bytes) {
  if (bytes > bytes_left_)
    fail(
        {Reason::body_too_large, "with its variables in place, it is too large for an authorizer"});
  if (!fault_) bytes_left_ -= bytes;
  return !fault_;
}

boost::json::value Describer::describe(const graphql::Value& value) {
  using enum graphql::Value::Kind;
  if (!spend(value.text.size() + value.name.size() + 1)) return nullptr;
  switch (value.kind) {
    case null: return nullptr;
    case word:
      if (value.text == "true" || value.text == "false") return value.text == "true";
      return boost::json::value(value.text);
    case string: return boost::json::value(graphql::string_value(value.text));
    case number: {
      const auto parsed = json::Document::parse(value.text, "an argument");
      if (!parsed) fail(parsed.error());
      return parsed ? json::copy_of(parsed->root()) : nullptr;
    }
    case variable: return describe_variable(value.text);
    case list: {
      boost::json::array items;
      for (const graphql::Value& item : value.items) items.push_back(describe(item));
      return items;
    }
    case object: {
      boost::json::object members;
      for (const graphql::Value& member : value.items) {
        if (!members.emplace(member.name, describe(member)).second)
          fail(malformed(fmt::format("the argument '{:.100}' is repeated", member.name)));
      }
      return members;
    }
  }
  __builtin_unreachable();
}

std::optional<Refusal> Describer::add(const Result<graphql::Envelope>& envelope) {
  if (!envelope) return envelope.error();
  index(envelope->variables);
  boost::json::object described;
  described["variables"] =
      envelope->variables.is_object() ? json::copy_of(envelope->variables) : boost::json::object();
  if (const auto& keys = envelope->persisted_keys; !keys.empty())
    described["persisted"] = boost::json::array(keys.begin(), keys.end());
  if (!envelope->document.empty()) {
    auto chosen = graphql::choose_operation(envelope->document, envelope->operation_name);
    if (!chosen) return chosen.error();
    operation_ = std::move(*chosen);
    boost::json::array fields;
    for (const graphql::RootField& field : operation_.selections.fields) {
      boost::json::object one{{"name", field.name}};
      one["arguments"] = describe(field.arguments);
      fields.push_back(std::move(one));
    }
    described["type"] = type_names.at(static_cast<std::size_t>(operation_.type));
    described["name"] = operation_.name;
    described["fields"] = std::move(fields);
    described["document"] = envelope->document;
  }
  operations_.push_back(std::move(described));
  return fault_;
}

}  // namespace

Step add_graphql_request(const Call& call, boost::json::array& operations) {
  std::optional<Refusal> refusal;
  if (call.request.method == "GET") {
    std::vector<json::Document> parsed;
    refusal = Describer(call.request.target.size(), operations)
                  .add(graphql::read_envelope(call.target.query, parsed));
  } else {
    WholeBody body;
    const NeedBody need{call.selection.endpoint->max_body_bytes, "graphql_max_body_bytes"};
    if (Step step = body.read(call, need); !continues(step)) return step;
    const auto document = json::Document::parse(body.text());
    if (!document) return document.error();
    Describer describer(body.text().size(), operations);
    if (!document->root().is_array())
      refusal = describer.add(graphql::read_envelope(document->root()));
    for (const json::Value member : document->root().items()) {
      if (!refusal) refusal = describer.add(graphql::read_envelope(member));
    }
  }
  return refusal ? Step(std::move(*refusal)) : Continue{};
}

std::optional<Refusal> add_graphql_message(std::string_view text, boost::json::array& operations) {
  const auto document = json::Document::parse(text, "the message");
  if (!document) return document.error();
  // The GraphQL filter has refused other spellings of these two.
  const std::string_view type = document->root()["type"].text();
  if (type != "subscribe" && type != "start") return std::nullopt;
  return Describer(text.size(), operations)
      .add(graphql::read_envelope(document->root()["payload"]));
}

}  // namespace postern::authorizers
