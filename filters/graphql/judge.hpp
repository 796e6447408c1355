// What the rules say about the operations of one request or message.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "filters/call.hpp"
#include "filters/graphql/envelope.hpp"
#include "filters/graphql/nested_fields.hpp"

namespace postern::graphql {

class Judge {
 public:
  explicit Judge(const Call& call) : call_(call), verdict_{.endpoint = call.selection.endpoint} {}

  // Judges one more operation. A refusal says that it cannot be read.
  std::optional<Refusal> add(const Envelope& envelope);
  // For a deny or ask rule on the method and path, which counts as well.
  void add(const Verdict& verdict) { note(verdict, ""); }
  // Notes the operations and the worst verdict, and enforces that.
  std::optional<Refusal> conclude(StreamInfo& info);

 private:
  std::optional<Refusal> add_document(const Envelope& envelope);
  void add_persisted(std::string_view key, const Envelope& envelope);
  void note(const Verdict& verdict, std::string subject);
  void log(std::string description);

  const Call& call_;
  Verdict verdict_;
  std::optional<std::string> subject_;  // What the verdict is about, once there is one.
  std::set<std::string> logged_;
  std::string operations_;
  bool has_unknown_ = false;  // A persisted query that is not registered.
  std::size_t path_bytes_left_ = max_path_bytes;
};

}  // namespace postern::graphql
