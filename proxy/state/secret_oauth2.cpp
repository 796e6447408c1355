#include "proxy/state/secret_oauth2.hpp"

#include <algorithm>
#include <list>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json/json.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "proxy/state/secret_refresh_token.hpp"
#include "proxy/upstream/fetch.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr Duration answer_timeout = 30s;
constexpr Duration lock_timeout = 2 * answer_timeout;
constexpr Duration lock_interval = 20ms;
constexpr std::size_t max_answer_bytes = std::size_t{256} << 10;
constexpr std::chrono::seconds usual_lifetime = 1h;
constexpr std::chrono::seconds longest_lifetime = 24h * 365;
// RFC 6749, section 5.2. Nothing else of an error is shown, since it may quote the request.
constexpr std::string_view known_errors =
    "invalid_request, invalid_client, invalid_grant, unauthorized_client, unsupported_grant_type, "
    "invalid_scope";
constexpr std::string_view types_that_need_proof = "mac, dpop, pop";

// Some servers send the number as a string.
std::chrono::seconds lifetime_in(json::Value answer) {
  const json::Value given = answer["expires_in"];
  const std::string text = given.is_number() ? given.json() : std::string(given.text());
  const auto seconds = parse_unsigned(cut(text, '.').first).value_or(0);
  if (seconds == 0) return usual_lifetime;
  return std::chrono::seconds(std::min<std::uint64_t>(seconds, longest_lifetime.count()));
}

class Oauth2 final : public Fetcher {
 public:
  Oauth2(const FromOauth2& source, Oauth2Context& context) : source_(source), context_(context) {
    parts_.emplace_back(source.client_id, &client_id_);
    if (source.client_secret) parts_.emplace_back(*source.client_secret, &client_secret_);
    if (source.refresh_token) parts_.emplace_back(*source.refresh_token, &configured_token_);
  }

  Task<Result<Fetched, std::string>> fetch() override {
    for (auto& [fetcher, value] : parts_) {
      const auto part = co_await fetcher.fetch();
      if (!part) co_return part.error();
      *value = part->value.secret;
    }
    if (!source_.refresh_token) co_return co_await ask_server(nullptr);

    RefreshTokenFile file(context_.state_dir, grant().reveal());
    for (const Deadline limit = Clock::now() + lock_timeout; !file.try_lock();) {
      if (Clock::now() >= limit) co_return "another postern has long been using its refresh token";
      co_await wait_until(Clock::now() + lock_interval);
    }
    if (source_.saves_refresh_token) {
      // Whoever held the lock may have written the source.
      PlainFetcher afresh(*source_.refresh_token);
      const auto part = co_await afresh.fetch();
      if (!part) co_return part.error();
      configured_token_ = part->value.secret;
    }
    const auto kept = file.read(configured_token_);
    if (!kept) co_return kept.error().message;
    // The server may replace the refresh token, and so may the operator.
    if (unsaved_for_ != configured_token_) {
      refresh_token_ = kept->empty() ? configured_token_ : *kept;
      unsaved_for_ = {};
    }
    ++context_.open_refreshes;
    auto fetched = co_await ask_server(&file);
    --context_.open_refreshes;
    co_return fetched;
  }

 private:
  // A source that postern writes to keeps its name, while its token changes.
  Secret grant() const {
    const std::string start = source_.saves_refresh_token
                                  ? std::filesystem::absolute(source_file()).string()
                                  : std::string(configured_token_.reveal());
    return Secret(fmt::format("{}\n{}\n{}", source_.server.text(), client_id_.reveal(), start));
  }

  std::filesystem::path source_file() const {
    return source_.refresh_token ? std::get<FromFile>(*source_.refresh_token).path : "";
  }

  // With a file for the refresh token grant, and without one for client credentials.
  Task<Result<Fetched, std::string>> ask_server(const RefreshTokenFile* file) {
    const Secret body = form();
    const HttpCall call{{.authority = source_.server, .secure = source_.secure},
                        request(body),
                        std::string(body.reveal()),
                        max_answer_bytes};
    const auto reply = co_await finish_by(
        Clock::now() + answer_timeout,
        postern::fetch(context_.pool, call, {.http1 = true, .new_connection = true}));
    const std::string server = "the token endpoint at " + source_.server.text();
    if (!reply) co_return server + " did not answer in time";
    if (!*reply) co_return fmt::format("{} failed: {}", server, reply->error().message);
    co_return read_answer(**reply, server, file);
  }

  bool uses_basic_auth() const { return source_.uses_basic_auth && !client_secret_.empty(); }

  Secret form() const {
    std::string text =
        refresh_token_.empty() ? "grant_type=client_credentials" : "grant_type=refresh_token";
    const auto add = [&](std::string_view name, std::string_view value) {
      if (!value.empty())
        text += fmt::format("&{}={}", percent_encode(name), percent_encode(value));
    };
    add("refresh_token", refresh_token_.reveal());
    if (!uses_basic_auth()) {
      add("client_id", client_id_.reveal());
      add("client_secret", client_secret_.reveal());
    }
    for (const auto& [name, value] : source_.parameters) add(name, value);
    return Secret(std::move(text));
  }

  Request request(const Secret& body) const {
    Request head{{}, "POST", source_.target, source_.server.in_url(source_.secure)};
    head.set_body_length(body.reveal().size());
    head.headers.add("Content-Type", "application/x-www-form-urlencoded");
    head.headers.add("Accept", "application/json");
    head.headers.add("User-Agent", "postern");
    if (uses_basic_auth()) {
      // RFC 6749, section 2.3.1.
      head.headers.add("Authorization",
                       "Basic " + base64(percent_encode(client_id_.reveal()) + ":" +
                                         percent_encode(client_secret_.reveal())));
    }
    return head;
  }

  Result<Fetched, std::string> read_answer(const Reply& reply, std::string_view server,
                                           const RefreshTokenFile* file) {
    const auto document = json::Document::parse(reply.body);
    const json::Value answer = document ? document->root() : json::Value();
    // RFC 6749, section 6: the old one is spent, whatever is wrong with the rest of the answer.
    const std::string_view next = reply.head.status == 200 ? answer["refresh_token"].text() : "";
    const bool is_new = file != nullptr && !flaw_in_secret(next) && next != refresh_token_.reveal();
    if (is_new) refresh_token_ = Secret(std::string(next));
    if (file != nullptr && (is_new || !unsaved_for_.empty())) save(*file);
    const std::string_view token = answer["access_token"].text();
    if (reply.head.status != 200 || token.empty()) {
      const std::string_view error = answer["error"].text();
      return fmt::format("{} answered {} with {}", server, reply.head.status,
                         list_has(known_errors, error) ? error : "no access token");
    }
    if (const auto flaw = flaw_in_secret(token))
      return fmt::format("the access token from {} {}", server, *flaw);
    // RFC 6749, section 7.1. Some servers have names of their own for a bearer token.
    if (list_has(types_that_need_proof, answer["token_type"].text()))
      return fmt::format("the access token from {} is not a bearer token", server);
    return Fetched{{.secret = Secret(std::string(token))},
                   Lifetime::until(WallClock::now() + lifetime_in(answer))};
  }

  // True once the token is in the file that it came from.
  bool save_in_source() const {
    namespace fs = std::filesystem;
    if (!source_.saves_refresh_token) return false;
    try {
      write_atomically(fs::canonical(source_file()), refresh_token_.reveal(),
                       fs::perms::owner_read | fs::perms::owner_write);
    } catch (const std::exception& error) {
      log_warning(fmt::format("a new refresh token goes to the state folder: {}", error.what()));
      return false;
    }
    return true;
  }

  void save(const RefreshTokenFile& file) {
    unsaved_for_ = {};
    if (save_in_source()) return file.remove();
    try {
      file.write(configured_token_, refresh_token_);
    } catch (const std::exception& error) {
      unsaved_for_ = configured_token_;
      log_error(fmt::format(
          "a new refresh token will be lost at the next start: {}; set a writable 'state_dir'",
          error.what()));
    }
  }

  FromOauth2 source_;
  Oauth2Context& context_;
  std::list<std::pair<PlainFetcher, Secret*>> parts_;
  Secret client_id_;
  Secret client_secret_;
  Secret configured_token_;
  Secret refresh_token_;
  Secret unsaved_for_;  // The configured token, while its replacement is only in memory.
};

}  // namespace

std::unique_ptr<Fetcher> make_oauth2_fetcher(const FromOauth2& source, Oauth2Context& context) {
  return std::make_unique<Oauth2>(source, context);
}

}  // namespace postern
