#include "console/console.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include <boost/json/value.hpp>
#include <fmt/core.h>
#include <sys/prctl.h>

#include "base/text.hpp"
#include "console/http/listener.hpp"
#include "console/http/lock.hpp"
#include "console/http/page.hpp"
#include "console/http/server.hpp"
#include "console/screens/routes.hpp"
#include "console/sources/followers.hpp"

namespace postern::console {
namespace {

constexpr std::chrono::milliseconds follow_interval{125};
constexpr unsigned rounds_per_inventory = 4;

struct ApiRoute {
  std::string_view method;
  std::string_view path;
  Route* answer;
};

constexpr auto api = std::to_array<ApiRoute>({
    {"GET", "/api/approvals", list_approvals},
    {"GET", "/api/preview", preview_answer},
    {"POST", "/api/allow", allow_question},
    {"POST", "/api/allow-request", allow_request},
    {"POST", "/api/deny", deny_question},
    {"POST", "/api/revoke", revoke_grant},
    {"GET", "/api/traffic", list_traffic},
    {"GET", "/api/search", search_logs},
    {"POST", "/api/explain", explain_record},
    {"GET", "/api/runs", list_runs},
    {"GET", "/api/diff", show_diff},
    {"POST", "/api/undo", undo_run},
    {"GET", "/api/authority", show_authority},
});

HttpReply route(const Lock& lock, Context& context, const HttpRequest& request) {
  lock.check_origin(request);
  const std::string_view path = cut(request.target, '?').first;
  if (!path.starts_with("/api/")) {
    if (request.method != "GET" && request.method != "HEAD")
      throw HttpError(405, "the page's files can only be read");
    return page_file(path);
  }
  lock.check_token(request);
  const auto found = std::ranges::find(api, path, &ApiRoute::path);
  if (found == api.end()) throw HttpError(404, "the API has no such path");
  if (found->method != request.method)
    throw HttpError(405, fmt::format("that path takes {}", found->method));
  return {200, json::serialize(found->answer(context, Parameters(request)))};
}

HttpReply answer(const Lock& lock, Context& context, const HttpRequest& request) {
  const auto failure = [](unsigned status, const std::exception& error) {
    return HttpReply{status, json::serialize(boost::json::object{{"error", error.what()}})};
  };
  try {
    return route(lock, context, request);
  } catch (const HttpError& error) {
    return failure(error.status, error);
  } catch (const std::runtime_error& error) {
    return failure(422, error);
  } catch (const std::exception& error) {
    return failure(500, error);
  }
}

void keep_up(const std::stop_token& stop, Context& context, Followers& followers) {
  std::string last_failure;
  for (unsigned round = 1; !stop.stop_requested(); ++round) {
    std::this_thread::sleep_for(follow_interval);
    context.board.stop_watching_if_unattended();
    try {
      if (round % rounds_per_inventory == 0) context.inventory.refresh();
      followers.catch_up(context.inventory.instances());
    } catch (const std::runtime_error& error) {
      if (std::exchange(last_failure, error.what()) != error.what())
        fmt::print(stderr, "postern: warning: {}\n", printable(error.what()));
    }
  }
}

}  // namespace

void serve(const std::optional<std::string>& listen, Inventory::Options options,
           const std::function<void(const std::string& url)>& on_ready) {
  // Keeps the token out of core dumps, and from other processes of the same user.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(SIGPIPE, SIG_IGN);
  Listener listener = open_listener(listen);
  const Lock lock(listener.address);
  Context context(std::move(options));
  Followers followers(context.rows);
  followers.catch_up(context.inventory.instances());
  const std::jthread following(
      [&](const std::stop_token& stop) { keep_up(stop, context, followers); });
  serve_http(std::move(listener.socket), listener.address.ip.is_v4(),
             {[&](const HttpRequest& request) { return answer(lock, context, request); },
              [&] { on_ready(lock.url()); }});
}

}  // namespace postern::console
