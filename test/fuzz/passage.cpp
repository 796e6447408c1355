#include "test/fuzz/passage.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/load_policy.hpp"
#include "filters/credentials/secrets.hpp"
#include "filters/http/escape.hpp"
#include "filters/masking/forms.hpp"

namespace postern::fuzz {
namespace {

class WrittenSecrets final : public Secrets {
  Reading read(const Credential& credential) override {
    auto& value = values_[&credential];
    if (!value) {
      const Secret& secret = std::get<FromText>(std::get<PlainSource>(credential.from)).text;
      value = std::make_shared<SecretValue>(SecretValue{secret, {}, {}, patterns_of({&secret, 1})});
    }
    return {State::current, value};
  }
  void when_fetched(const Credential& /*credential*/, std::function<void()> resume) override {
    resume();
  }

  std::map<const Credential*, std::shared_ptr<const SecretValue>> values_;
};

WrittenSecrets secrets;
const Services services{.secrets = &secrets};

auto admit_under(const std::shared_ptr<const Snapshot>& snapshot, const Request& request) {
  return std::make_shared<const ConnectionAdmission>(
      Applicant{snapshot, &snapshot->workloads.front(), nullptr, {Caller::Identity::unchecked}},
      Authority{"example.test", 443}, true, &request);
}

std::string path_read_in(std::string_view raw, bool drops_parameters, bool merges_slashes) {
  std::vector<std::string> segments;
  bool ends_in_slash = false;
  for (const auto written : split(raw.substr(1), '/')) {
    auto segment = percent_decode_leniently(drops_parameters ? cut(written, ';').first : written);
    if (segment == ".." && !segments.empty()) segments.pop_back();
    ends_in_slash = segment == "." || segment == ".." || (segment.empty() && merges_slashes);
    if (!ends_in_slash) segments.push_back(std::move(segment));
  }
  if (ends_in_slash) segments.emplace_back();
  return "/" + join(segments, "/");
}

}  // namespace

std::shared_ptr<const Snapshot> snapshot_of(std::string_view endpoints, Grants credentials) {
  Diagnostics diagnostics;
  const auto policy = parse_policy(
      fmt::format("network_policies:\n fuzz:\n  binaries: [/**]\n  endpoints:{}",
                  replaced(endpoints, "\n  - ", "\n  - host: example.test\n    port: 443\n    ")),
      diagnostics);
  for (const Diagnostic& problem : diagnostics.sorted()) fmt::print(stderr, "{}\n", problem.text());
  require(policy != nullptr, "the target's own policy is valid");
  auto snapshot = std::make_shared<Snapshot>();
  for (const auto& grant : credentials) snapshot->settings.credentials.push_back(grant.second);
  snapshot->workloads.push_back({{.name = "fuzz", .credentials = std::move(credentials)}, policy});
  return snapshot;
}

Sent Sent::parse(std::string_view text) {
  const auto [head, body] = cut_at(text, "\n\n");
  const auto [line, fields] = cut(head, '\n');
  Sent sent{.body = std::string(body)};
  sent.head.method = cut(line, ' ').first;
  sent.head.target = cut(line, ' ').second;
  for (const auto field : split(fields, '\n')) {
    const auto [name, value] = cut(field, ':');
    const bool frames =
        is_hop_by_hop(name) || iequals(name, "host") || iequals(name, "content-length");
    if (is_token(name) && is_field_value(value) && !frames)
      sent.head.headers.add(name, trim(value));
  }
  if (!body.empty()) sent.head.set_body_length(body.size());
  return sent;
}

Passage::Passage(std::shared_ptr<const Snapshot> snapshot, Sent sent, Split split)
    : sent_(std::move(sent)),
      buffered_{.is_whole = !sent_.head.has_body},
      driver_(admit_under(snapshot, sent_.head),
              {sent_.head, buffered_, info_, services, exchange_, 1}),
      body_(sent_.body, split) {
  Outcome outcome = commit(split);
  if (std::holds_alternative<Allowed>(outcome))
    outcome = driver_.prepare(attempt_.emplace(driver_.make_attempt(body_, 0)));
  require(std::holds_alternative<Allowed>(outcome) || driver_.refusal(), "the request is decided");
}

Outcome Passage::commit(Split split) {
  Arrival arrival(sent_.body, split);
  while (true) {
    Outcome outcome = driver_.commit();
    const auto* undecided = std::get_if<Undecided>(&outcome);
    if (undecided == nullptr) return outcome;
    const NeedBody need = undecided->body.value();
    do {
      const auto piece = arrival.next();
      buffered_.bytes += piece;
      buffered_.is_whole = piece.empty();
    } while (!buffered_.is_whole && !need.start_is_enough);
    if (buffered_.bytes.size() > need.limit) driver_.refuse(too_large(need));
  }
}

std::string Passage::outcome() const {
  return fmt::format("{} {} {} {}", name_of(info_.decision()),
                     info_.refusal() ? name_of(info_.refusal()->reason) : "-", info_.path,
                     info_.operation);
}

Body* Passage::respond(Response& response, Body& body) {
  const auto step = driver_.on_response(*attempt_, response, response_body_.emplace(body));
  return std::holds_alternative<Allowed>(step) ? &response_body_->output() : nullptr;
}

Sent upgrade_to(std::string_view target, std::string frames) {
  Sent sent = Sent::parse(fmt::format("GET {}\nSec-WebSocket-Version: 13\nSec-WebSocket-Key: {}",
                                      target, base64(std::string(16, 'k'))));
  sent.head.is_upgrade = true;
  sent.head.protocols = "websocket";
  sent.body = std::move(frames);
  return sent;
}

Response switching_protocols() {
  Response response{{.is_upgrade = true, .protocols = "websocket"}, 101};
  response.headers.add("Sec-WebSocket-Accept", "fWqaG1+MrNNJFCD8bf/FloL+yTY=");
  return response;
}

std::vector<std::string> paths_read_in(std::string_view target) {
  const std::string raw(cut(target, '?').first);
  std::vector<std::string> paths;
  for (const auto& spelling : {raw, replaced(raw, "\\", "/"), replaced(raw, "%2F", "/")}) {
    for (const bool drops_parameters : {false, true}) {
      for (const bool merges_slashes : {false, true})
        paths.push_back(path_read_in(spelling, drops_parameters, merges_slashes));
    }
    if (raw.find_first_of("\\%") == std::string::npos) break;
  }
  return paths;
}

json::Value Dialect::find(json::Value object, std::string_view key) const {
  const auto folded = [](std::string_view name) {
    return lowercase(replaced(replaced(cut(name, '\0').first, "\u017F", "s"), "\u212A", "k"));
  };
  json::Value found;
  for (const json::Member member : object.members()) {
    const bool fits = member.key == key || (is_loose && folded(member.key) == lowercase(key));
    if (fits && (takes_last || !found)) found = member.value;
  }
  return found;
}

std::string_view Dialect::text(json::Value value) const {
  return is_loose ? cut(value.text(), '\0').first : value.text();
}

std::vector<json::Value> each_of(json::Value value) {
  if (!value.is_array()) return {value};
  std::vector<json::Value> items;
  for (const json::Value item : value.items()) items.push_back(item);
  return items;
}

}  // namespace postern::fuzz
