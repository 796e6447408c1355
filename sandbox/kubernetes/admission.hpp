// InjectionSettings as answers to the API server's AdmissionReviews. There are no sockets here.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/kubernetes/sidecar.hpp"

namespace postern::kubernetes {

struct AdmissionSettings {
  InjectionSettings injection;
  // The namespaces that have postern's ConfigMaps, each with its Secrets. None stands for all.
  std::optional<std::map<std::string, std::vector<std::string>, std::less<>>> namespaces;
};

// Validation comes after every webhook has mutated, and checks that none has undone the
// confinement.
enum class AdmissionPhase : std::uint8_t { mutate, validate };

// Nothing if `review` is no AdmissionReview. Whatever is not understood in one is refused.
std::optional<std::string> answer_review(std::string_view review, AdmissionPhase phase,
                                         const AdmissionSettings& settings);

}  // namespace postern::kubernetes
