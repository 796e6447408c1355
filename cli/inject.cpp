#include <array>
#include <cstdio>
#include <stdexcept>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/containers.hpp"
#include "proxy/webhook/webhook.hpp"
#include "sandbox/kubernetes/manifests.hpp"

namespace postern {
namespace {

using kubernetes::InjectionSettings;

std::string kubernetes_name(std::string_view flag, std::string_view name) {
  if (name.empty() || name.size() > 253 || !is_alnum(name.front()) || !is_alnum_or(name, "-.") ||
      lowercase(name) != name)
    throw std::runtime_error(fmt::format("{}: '{:.60}' is not a name in Kubernetes", flag, name));
  return std::string(name);
}

InjectionSettings injection_of(const Arguments& arguments) {
  InjectionSettings injection;
  injection.image = arguments.one("--image").value_or(injection.image);
  if (injection.image.empty() || !is_alnum_or(injection.image, "-_./:@[]"))
    throw std::runtime_error(fmt::format("--image: '{:.60}' is not an image", injection.image));
  if (const auto text = arguments.one("--default-user")) {
    const auto user = parse_unsigned(*text);
    if (!user || *user > INT32_MAX || *user == kubernetes::sidecar_user) {
      throw std::runtime_error(
          fmt::format("--default-user takes a user id other than {}", kubernetes::sidecar_user));
    }
    injection.default_user = static_cast<std::int64_t>(*user);
  }
  if (const auto seconds = await_scrape(arguments))
    injection.await_scrape_seconds = seconds->count();
  for (const auto& name : arguments.all("--secret"))
    injection.secrets.push_back(kubernetes_name("--secret", name));
  return injection;
}

int run_webhook(const Arguments& arguments) {
  if (arguments.has("file")) throw std::runtime_error("--webhook takes no FILE");
  const auto certificate = arguments.one("--tls-cert");
  const auto key = arguments.one("--tls-key");
  if (!certificate || !key) throw std::runtime_error("--webhook needs --tls-cert and --tls-key");
  Diagnostics diagnostics;
  const auto addresses =
      load_settings({{"--listen", arguments.all("--webhook")}}, diagnostics).listen.explicit_proxy;
  if (diagnostics.errors() > 0 || addresses.size() != 1)
    throw std::runtime_error("--webhook takes an address and port, such as :8443");

  WebhookSettings settings{addresses.front(), *certificate, *key, {injection_of(arguments)}};
  if (arguments.has("--namespace")) {
    auto& namespaces = settings.admission.namespaces.emplace();
    for (const auto& text : arguments.all("--namespace")) {
      if (text == "-") continue;
      const auto [name, secrets] = cut(text, '=');
      auto& own = namespaces[kubernetes_name("--namespace", name)];
      for (const auto secret : split(secrets, ',')) {
        if (!secret.empty()) own.push_back(kubernetes_name("--namespace", secret));
      }
    }
  }
  serve_webhook(settings);
  return exit_yes;
}

// Byte for byte, and no more than it takes to see that the limit is passed.
std::string read_manifests(const std::string& file) {
  const Descriptor input(file == "-" ? dup(STDIN_FILENO)
                                     : open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 65536> block{};
  while (text.size() <= kubernetes::max_manifest_bytes + byte_order_mark.size()) {
    const ssize_t size = input ? read(input.get(), block.data(), block.size()) : -1;
    if (size < 0) throw std::runtime_error(fmt::format("cannot read {}: {}", file, error_text()));
    if (size == 0) break;
    text.append(block.data(), size);
  }
  return text;
}

int inject(const Arguments& arguments) {
  if (arguments.has("--webhook")) return run_webhook(arguments);
  for (const char* flag : {"--tls-cert", "--tls-key", "--namespace"}) {
    if (arguments.has(flag)) throw std::runtime_error(fmt::format("{} goes with --webhook", flag));
  }
  const InjectionSettings injection = injection_of(arguments);
  const std::string file = arguments.one("file").value_or("-");
  Diagnostics diagnostics;
  const auto output = kubernetes::inject_into_manifests(
      read_manifests(file), file == "-" ? "<stdin>" : file, injection, diagnostics);
  print_diagnostics(diagnostics);
  if (!output) return exit_usage;
  if (std::string_view left = *output; !write_all(STDOUT_FILENO, left))
    throw std::runtime_error(fmt::format("cannot write the manifests: {}", error_text()));
  return exit_yes;
}

}  // namespace

Command inject_command() {
  using enum Option::Count;
  return {
      "inject",
      "Add the sidecar to Kubernetes manifests, or serve that as an admission webhook",
      "postern inject --image registry.example.test/postern:1 job.yaml | kubectl apply -f -",
      {{"file", "FILE", "Manifests in YAML or JSON [-, standard input]"},
       {"--image", "IMAGE", "postern's image [postern]"},
       {"--default-user", "UID", "For containers that set no runAsUser [1000]"},
       {"--secret", "NAME", "Mount this Secret in the sidecar alone, under /secrets; repeatable",
        any},
       {"--await-scrape", "SECONDS", "How long an ending pod's denials wait for Prometheus [25]"},
       {"--webhook", "ADDR", "Serve admission reviews at this address, over TLS"},
       {"--tls-cert", "FILE", "The webhook's certificate, which is read again when it changes"},
       {"--tls-key", "FILE", "Its key"},
       {"--namespace", "NAME[=SECRET,...]",
        "One with a policy, or - for none; others may reach nothing; repeatable [all]", any}},
      inject};
}

}  // namespace postern
