// What those who create pods write: manifests, and the admission reviews that carry them.
#include "sandbox/kubernetes/manifests.hpp"

#include "sandbox/kubernetes/admission.hpp"
#include "test/fuzz/harness.hpp"

namespace postern::fuzz {
namespace {

// The input is tried as both.
const FuzzTarget manifests("manifests", [](std::string_view input) {
  kubernetes::answer_review(input, kubernetes::AdmissionPhase::mutate, {});
  Diagnostics diagnostics;
  const auto once = kubernetes::inject_into_manifests(input, "input", {}, diagnostics);
  require(once.has_value() == (diagnostics.errors() == 0), "there is an output or an error");
  if (!once) return;
  const auto twice = kubernetes::inject_into_manifests(*once, "output", {}, diagnostics);
  require_equal(twice.value_or(""), *once, "injecting twice changes nothing");
});

}  // namespace
}  // namespace postern::fuzz
