#include "config/load_policy.hpp"

#include <unordered_map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/dead_patterns.hpp"
#include "config/dead_rules.hpp"
#include "config/read_confinement.hpp"
#include "config/read_destination.hpp"
#include "config/read_endpoint.hpp"
#include "config/read_middleware.hpp"
#include "config/taints.hpp"
#include "policy/admission.hpp"
#include "policy/overlap.hpp"
#include "policy/quiet.hpp"
#include "policy/taint_set.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

Entry read_entry(const Field& field) {
  field.expect_keys(
      {"name", "endpoints", "binaries", "enforcement", "access", "taints", "tolerates"});
  field["name"].text();
  Entry entry{.source = field.source(),
              .key = std::string(field.key()),
              .fingerprint = field.fingerprint(),
              .taints = read_taints(field["taints"]),
              .tolerates = read_taints(field["tolerates"])};
  add_to(entry.tolerates, entry.taints);
  const EndpointDefaults defaults = read_endpoint_defaults(field);
  for (const auto& item : field["endpoints"].items()) {
    const auto errors = field.error_count();
    Endpoint endpoint = read_endpoint(item, defaults);
    // One that is half read would only cause false conflicts.
    if (field.error_count() == errors) entry.endpoints.push_back(std::move(endpoint));
  }
  for (const auto& item : field["binaries"].items()) entry.binaries.push_back(read_binary(item));
  if (!field["binaries"])
    field.warn("it lists no binaries, so it allows nobody; '/**' is every binary");
  return entry;
}

QuietRule read_quiet_rule(const Field& field) {
  const auto errors = field.error_count();
  field.expect_keys({"host", "path", "binary"});
  QuietRule rule{.path = field["path"].glob(Separator::slash)};
  if (const auto why = rule.path ? why_no_path(*rule.path, false) : std::nullopt)
    field["path"].warn("this never matches: " + *why);
  if (field["host"]) {
    Endpoint destination;
    read_host(field["host"], destination);
    rule.host = destination.host_glob.value_or(Glob::literal(destination.host));
  }
  if (field["binary"] && field["binary"].text()) {
    const Binary binary = read_binary(field["binary"]);
    rule.binary.any.push_back(binary.glob.value_or(Glob::literal(binary.path)));
    // A record names the file that a link leads to.
    std::error_code missing;
    if (const auto real = fs::canonical(binary.path, missing); !missing)
      rule.binary.any.push_back(Glob::literal(real.native()));
  }
  if (!rule.host && rule.binary.any.empty() && field.error_count() == errors)
    field.error("a quiet rule needs a 'host' or a 'binary'");
  return rule;
}

class PolicyReader {
 public:
  explicit PolicyReader(Diagnostics& diagnostics)
      : diagnostics_(diagnostics), errors_before_(diagnostics.errors()) {}

  void add(const YamlDocument* document) {
    if (document == nullptr) return;
    const Field root(*document, diagnostics_);
    root.expect_keys({"version", "network_policies", "network_middlewares", "filesystem_policy",
                      "landlock", "process", "containment", "preset", "quiet", "taints"});
    if (root["version"].integer(0, UINT32_MAX).value_or(1) > 1) {
      root["version"].warn("only version 1 is known, and the file is read as that");
    }
    read_confinement(root, parts_.confinement);
    add_to(parts_.taints, read_taints(root["taints"]));
    read_middlewares(root["network_middlewares"], parts_.middlewares);
    for (const auto& item : root["quiet"].items())
      parts_.quiet.push_back(std::make_shared<const QuietRule>(read_quiet_rule(item)));
    for (const auto& member : root["network_policies"].members()) {
      const auto [first, is_new] = entry_sources_.emplace(member.key(), member.source());
      if (!is_new)
        member.error("this key is repeated; it is also at " + location_of(first->second));
      parts_.entries.push_back(read_entry(member));
    }
  }

  std::shared_ptr<const Policy> finish() {
    mark_dead_message_rules(parts_.entries, diagnostics_);
    auto policy = std::make_shared<const Policy>(std::move(parts_));
    for (const auto& [earlier, later, key] : find_conflicts(*policy)) {
      diagnostics_.error(
          later->source,
          fmt::format(
              "network_policies.{}: this endpoint overlaps the one at {}, so they must agree on {}",
              later->entry->key, location_of(earlier->source), key));
    }
    for (const auto& stage : policy->middlewares()) check_stage_can_read(stage, *policy);
    return diagnostics_.errors() == errors_before_ ? policy : nullptr;
  }

 private:
  void check_stage_can_read(const Middleware& stage, const Policy& policy) {
    if (stage.fail_open) return;
    for (const auto& entry : policy.entries()) {
      for (const auto& endpoint : entry.endpoints) {
        if (!endpoint.skip_tls || !may_select(stage, endpoint)) continue;
        diagnostics_.error(stage.source,
                           fmt::format("network_middlewares.{}.endpoints: the stage cannot read "
                                       "the 'tls: skip' endpoint at {}; exclude its host",
                                       stage.key, location_of(endpoint.source)));
      }
    }
  }

  Diagnostics& diagnostics_;
  std::size_t errors_before_;
  PolicyParts parts_;
  std::unordered_map<std::string, Source> entry_sources_;
};

std::vector<fs::path> files_in(const fs::path& path, Diagnostics& diagnostics) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  diagnostics.note_input(path);
  auto files = yaml_files_in(path, error);
  if (error) {
    diagnostics.error(source_named(path), "cannot read the folder: " + error.message());
  } else if (files.empty()) {
    diagnostics.warn(source_named(path),
                     "the folder holds no *.yaml or *.yml file, so it allows nothing");
  }
  return files;
}

}  // namespace

Binary read_binary(const Field& field) {
  const Field path = field.is_map() ? field["path"] : field;
  Binary binary{.path = expand_home(path.required_text().value_or(""))};
  if (contains(binary.path, "*")) binary.glob = path.glob(binary.path, Separator::slash);
  if (!binary.path.empty() && !binary.path.starts_with('/') && !binary.path.starts_with("**")) {
    path.warn("this never matches: a binary is named by its full path, and '/**' is every binary");
  }
  if (!field.is_map()) return binary;
  field.expect_keys({"path", "harness", "sha256"});
  field["harness"].boolean();
  binary.sha256 = lowercase(field["sha256"].text().value_or(""));
  if (!binary.sha256.empty() && !is_sha256(binary.sha256))
    field["sha256"].error("expected 64 hexadecimal digits");
  return binary;
}

std::shared_ptr<const Policy> load_policy(std::span<const fs::path> paths,
                                          Diagnostics& diagnostics) {
  PolicyReader reader(diagnostics);
  for (const auto& file : policy_files(paths, diagnostics))
    reader.add(read_yaml_file(file, diagnostics).get());
  return reader.finish();
}

std::vector<fs::path> policy_files(std::span<const fs::path> paths, Diagnostics& diagnostics) {
  std::vector<fs::path> files;
  for (const auto& path : paths)
    std::ranges::move(files_in(path, diagnostics), std::back_inserter(files));
  return files;
}

std::shared_ptr<const Policy> parse_policy(std::span<const PolicyText> texts,
                                           Diagnostics& diagnostics) {
  PolicyReader reader(diagnostics);
  for (const auto& [name, text] : texts)
    reader.add(parse_yaml(text, source_named(name), diagnostics).get());
  return reader.finish();
}

std::shared_ptr<const Policy> parse_policy(std::string_view text, Diagnostics& diagnostics) {
  PolicyReader reader(diagnostics);
  reader.add(parse_yaml(text, source_named("policy"), diagnostics).get());
  return reader.finish();
}

}  // namespace postern
