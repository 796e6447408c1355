#include "proxy/webhook/webhook.hpp"

#include <cstdlib>
#include <functional>

#include "base/log.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/webhook/https_server.hpp"

namespace postern {
namespace {

// The API server takes objects of up to 3 MiB, and an update carries two.
constexpr std::size_t max_review_bytes = std::size_t{7} << 20;
// A Service goes on sending to a pod for a moment after the pod is told to stop.
constexpr std::chrono::seconds service_lag{3};

HttpsReply answer_api_server(const kubernetes::AdmissionSettings& settings, std::string_view method,
                             std::string_view path, std::string_view body) {
  using enum kubernetes::AdmissionPhase;
  if (method == "GET" && (path == "/healthz" || path == "/readyz")) return {200, "ok\n"};
  if (method != "POST") return {405, "POST an AdmissionReview to /mutate or /validate\n"};
  auto review = kubernetes::answer_review(body, path == "/validate" ? validate : mutate, settings);
  if (!review) return {400, "the body is not an AdmissionReview\n"};
  return {200, std::move(*review), "application/json"};
}

}  // namespace

void serve_webhook(const WebhookSettings& settings) {
  ServingCertificate certificate(settings.certificate, settings.key);
  Descriptor listener = listen_on(settings.address);
  const std::string place = local_address(listener.get()).text();
  const bool is_in_pod = secure_getenv("KUBERNETES_SERVICE_HOST") != nullptr;
  serve_https(std::move(listener), settings.address.ip.is_v4(), certificate,
              {.answer = std::bind_front(answer_api_server, std::cref(settings.admission)),
               .on_ready = [&] { log_info("ready: webhook=" + place); },
               .max_body_bytes = max_review_bytes,
               .drain = is_in_pod ? service_lag : std::chrono::seconds()});
}

}  // namespace postern
