#include "proxy/state/secret_source.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <list>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "base/json/json.hpp"
#include "base/text.hpp"
#include "proxy/state/secret_command.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

// Reading by name sees a rename, a swapped link and a network mount alike.
constexpr Duration file_interval = 200ms;

Lifetime from_now(std::optional<Duration> refresh, std::optional<Duration> expires) {
  const Moment now = WallClock::now();
  return {refresh ? now + *refresh : Moment::max(), expires ? now + *expires : Moment::max()};
}

Result<Fetched, std::string> checked(std::string_view text, std::string_view what,
                                     Lifetime lifetime = {}) {
  if (const auto flaw = flaw_in_secret(text)) return fmt::format("{} {}", what, *flaw);
  return Fetched{{.secret = Secret(std::string(text))}, lifetime};
}

// Without what an editor or `echo` adds.
std::string_view only_line(std::string_view text) {
  text = without_byte_order_mark(text);
  if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  return text;
}

Result<Fetched, std::string> read_file(const FromFile& source) {
  const std::string what = "the file " + source.path.string();
  // Opening a FIFO would otherwise hold up every other credential.
  const Descriptor file(open(source.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (!file || fstat(file.get(), &facts) != 0)
    return fmt::format("{} cannot be read: {}", what, error_text());
  if (!S_ISREG(facts.st_mode)) return what + " is not a regular file";
  std::string text(2 * max_secret_bytes, '\0');
  const auto count = read(file.get(), text.data(), text.size());
  if (count < 0) return fmt::format("{} cannot be read: {}", what, error_text());
  text.resize(count);
  const Secret content(std::move(text));
  return checked(only_line(content.reveal()), what, from_now(file_interval, source.expires));
}

Task<Result<Fetched, std::string>> read_source(const PlainSource& source) {
  if (const auto* text = std::get_if<FromText>(&source))
    co_return checked(text->text.reveal(), "its value");
  if (const auto* file = std::get_if<FromFile>(&source)) co_return read_file(*file);
  if (const auto* env = std::get_if<FromEnv>(&source)) {
    const std::string what = "the environment variable " + env->variable;
    const char* value = secure_getenv(env->variable.c_str());
    if (value == nullptr) co_return what + " is not set";
    co_return checked(value, what);
  }
  const auto& command = std::get<FromCommand>(source);
  const auto output = co_await output_of(command, 2 * max_secret_bytes);
  if (!output) co_return output.error().message;
  co_return checked(only_line(output->reveal()),
                    fmt::format("the output of '{}'", command.arguments.front()),
                    from_now(command.refresh, command.expires));
}

class AwsKeys final : public Fetcher {
 public:
  explicit AwsKeys(const FromAws& source) {
    parts_.emplace_back(source.access_key_id, &SecretValue::aws_key_id);
    parts_.emplace_back(source.secret_access_key, &SecretValue::secret);
    if (source.session_token)
      parts_.emplace_back(*source.session_token, &SecretValue::aws_session_token);
  }

  Task<Result<Fetched, std::string>> fetch() override {
    Fetched whole;
    for (auto& [fetcher, member] : parts_) {
      const auto part = co_await fetcher.fetch();
      if (!part) co_return part.error();
      whole.value.*member = part->value.secret;
      whole.lifetime.shorten_to(part->lifetime);
    }
    co_return whole;
  }

 private:
  std::list<std::pair<PlainFetcher, Secret SecretValue::*>> parts_;
};

// RFC 3339.
std::optional<Moment> parse_moment(const std::string& text) {
  std::tm time{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest == nullptr) return std::nullopt;
  if (*rest == '.') rest += std::strspn(rest, ".0123456789");
  if (strptime(rest, "%z", &time) == nullptr) return std::nullopt;
  const auto offset = time.tm_gmtoff;
  const std::time_t latest = WallClock::to_time_t(Moment::max());
  return WallClock::from_time_t(std::clamp<std::time_t>(timegm(&time) - offset, 0, latest));
}

class AwsProcess final : public Fetcher {
 public:
  explicit AwsProcess(FromCommand command) : command_(std::move(command)) {}

  Task<Result<Fetched, std::string>> fetch() override {
    const auto output = co_await output_of(command_, 2 * max_secret_bytes);
    if (!output) co_return output.error().message;
    const std::string what = fmt::format("the output of '{}'", command_.arguments.front());
    const auto document = json::Document::parse(output->reveal(), what);
    if (!document) co_return document.error().message;
    co_return read_keys(document->root(), what);
  }

 private:
  Result<Fetched, std::string> read_keys(json::Value keys, std::string_view what) const {
    Fetched fetched{.lifetime = from_now(command_.refresh, command_.expires)};
    for (const auto& [key, member] : {std::pair("AccessKeyId", &SecretValue::aws_key_id),
                                      std::pair("SecretAccessKey", &SecretValue::secret),
                                      std::pair("SessionToken", &SecretValue::aws_session_token)}) {
      const std::string_view text = keys[key].text();
      if (text.empty() && member == &SecretValue::aws_session_token) continue;
      if (const auto flaw = flaw_in_secret(text))
        return fmt::format("{} in {} {}", key, what, *flaw);
      fetched.value.*member = Secret(std::string(text));
    }
    if (!keys["Expiration"].is_string()) return fetched;
    const auto expiry = parse_moment(std::string(keys["Expiration"].text()));
    if (!expiry || *expiry <= WallClock::now())
      return fmt::format("Expiration in {} is not a time in the future", what);
    fetched.lifetime.shorten_to(Lifetime::until(*expiry));
    return fetched;
  }

  FromCommand command_;
};

}  // namespace

Lifetime Lifetime::until(Moment expiry) {
  return {expiry - (expiry - WallClock::now()) / 4, expiry};
}

void Lifetime::shorten_to(const Lifetime& other) {
  refresh = std::min(refresh, other.refresh);
  expiry = std::min(expiry, other.expiry);
}

std::optional<std::string> flaw_in_secret(std::string_view text) {
  if (text.empty()) return "is empty";
  if (text.size() > max_secret_bytes) return fmt::format("is over {} bytes long", max_secret_bytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return "is in UTF-16; save it as UTF-8";
  if (contains(text, {"\0", 1})) return "holds a NUL byte";
  if (text.find_first_of("\r\n") != std::string_view::npos) return "holds a line break";
  if (!is_field_value(text)) return "holds a control character";
  if (trim(text).size() != text.size()) return "starts or ends with a space";
  if (text.starts_with(placeholder_prefix)) return "is a placeholder, and not the real value";
  return std::nullopt;
}

Task<Result<Fetched, std::string>> PlainFetcher::fetch() {
  if (last_ && WallClock::now() < last_->lifetime.refresh) co_return *last_;
  auto fetched = co_await read_source(source_);
  if (fetched) last_ = *fetched;
  co_return fetched;
}

std::unique_ptr<Fetcher> make_aws_fetcher(const FromAws& source) {
  return std::make_unique<AwsKeys>(source);
}

std::unique_ptr<Fetcher> make_aws_fetcher(const FromAwsProcess& source) {
  return std::make_unique<AwsProcess>(source.command);
}

}  // namespace postern
