#include <array>

#include <boost/json/value.hpp>

#include "advisor/authority/format.hpp"
#include "config/diagnostics.hpp"

namespace postern::authority {
namespace {

namespace bj = boost::json;

template <class T>
bj::array array_of(const std::vector<T>& items) {
  bj::array array;
  for (const T& item : items) array.emplace_back(item);
  return array;
}

bj::object case_of(const Witness& witness) {
  const Probe& probe = witness.probe;
  bj::object one{{"binary", probe.caller.binary}, {"method", probe.method}, {"url", probe.url}};
  if (!probe.caller.ancestors.empty()) one["ancestors"] = array_of(probe.caller.ancestors);
  bj::object headers;
  for (const Header header : probe.headers) headers[header.name] = header.value;
  if (!headers.empty()) one["headers"] = std::move(headers);
  if (!probe.body.empty()) one["body"] = probe.body;
  one["expect"] = name_of(witness.decision);
  return one;
}

}  // namespace

std::string_view name_of(Kind kind) {
  static constexpr std::array names{"anyone", "write", "read"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(Cause cause) {
  static constexpr std::array names{
      "learning",    "wildcard_host",  "uninspected", "shared_host",    "unknown_host",
      "redirects",   "provider_tools", "host_port",   "published_port", "audit_mode",
      "model_route", "write_rule",     "read_rule"};
  return names.at(static_cast<std::size_t>(cause));
}

bj::object to_json(const Way& way, std::string_view workload) {
  bj::object one{{"kind", name_of(way.kind)}, {"cause", name_of(way.cause)}, {"host", way.host}};
  one["ports"] = array_of(way.ports);
  one["entry"] = way.entry;
  one["workload"] = workload;
  if (way.source.file) one["source"] = location_of(way.source);
  one["rules"] = array_of(way.rules);
  one["credentials"] = array_of(way.credentials);
  one["taints"] = array_of(way.taints);
  one["binaries"] = array_of(way.binaries);
  one["interpreters"] = array_of(way.interpreters);
  one["fix"] = way.fix;
  one["decided"] = way.is_decided;
  one["witness"] = way.witness ? bj::value(case_of(*way.witness)) : bj::value();
  return one;
}

bj::object to_json(const Report& report) {
  static constexpr std::array types{"files", "variable", "port", "host"};
  bj::array readable;
  for (const Readable& source : report.readable) {
    bj::object one{{"type", types.at(static_cast<std::size_t>(source.type))},
                   {"name", source.name},
                   {"entry", source.entry}};
    one["credentials"] = array_of(source.credentials);
    one["taints"] = array_of(source.taints);
    readable.emplace_back(std::move(one));
  }
  bj::array ways;
  for (const Way& way : report.ways) ways.emplace_back(to_json(way, report.workload));
  bj::object all;
  all["workload"] = report.workload;
  all["starts_with"] = array_of(report.starts_with);
  all["taints"] = array_of(report.taints);
  all["readable"] = std::move(readable);
  all["ways"] = std::move(ways);
  all["notes"] = array_of(report.notes);
  return all;
}

}  // namespace postern::authority
