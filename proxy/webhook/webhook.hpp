// The admission webhook: POST /validate validates, any other POST mutates, and /healthz is a probe.
#pragma once

#include <filesystem>

#include "policy/address.hpp"
#include "sandbox/kubernetes/admission.hpp"

namespace postern {

struct WebhookSettings {
  SocketAddress address;
  std::filesystem::path certificate;
  std::filesystem::path key;
  kubernetes::AdmissionSettings admission;
};

// Serves until SIGTERM or SIGINT. Throws std::runtime_error if it cannot start.
void serve_webhook(const WebhookSettings& settings);

}  // namespace postern
