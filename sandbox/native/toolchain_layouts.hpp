// Where tools keep their installations. Each list is of words, and a path in it may have `*`.
#pragma once

#include <array>
#include <string_view>

namespace postern::confine::layouts {

// What a folder with a `bin` holds beside it. It is never granted whole, since ~/.cargo and its
// like keep tokens there.
struct Prefix {
  std::string_view marker;  // The entry by which it is known.
  std::string_view parts;
  std::string_view variable = {};  // Is set to the folder.
};

constexpr std::string_view usual_parts = "bin sbin lib lib32 lib64 libexec include pyvenv.cfg";

constexpr auto prefixes = std::to_array<Prefix>({
    {"pkg/tool", "api misc pkg src go.env VERSION"},           // Go
    {"release", "conf jmods jre legal release"},               // A JDK
    {"bin/m2.conf", "boot conf/logging conf/toolchains.xml"},  // Maven
    {"conda-meta",
     "conda-meta condabin compiler_compat go shell ssl targets *-conda-linux-gnu etc/fonts "
     "etc/profile.d"},
    {"Cellar", "Cellar Homebrew opt etc/ca-certificates etc/openssl*"},  // Homebrew
    {"specifications", "extensions gems specifications", "GEM_PATH"},
    {"bin/gcloud", "platform VERSION .install"},
    {"bin/flutter", "packages version .git"},
});

// A program that chooses among the versions that it has installed.
struct Manager {
  std::string_view program;   // It is in use if this, or a folder under its root, is on PATH.
  std::string_view variable;  // Names its root.
  std::string_view root;      // The usual one, under the home.
  std::string_view parts;
  std::string_view home_file = {};      // Has the user's choice of versions.
  std::string_view empty_folders = {};  // It fails if it cannot find or make these.
};

constexpr std::string_view rbenv_parts =
    "bin completions libexec plugins shims version *env.d versions/*";

constexpr auto managers = std::to_array<Manager>({
    {"rustup", "RUSTUP_HOME", ".rustup", "settings.toml toolchains/*", "",
     "downloads tmp update-hashes"},
    {"pyenv", "PYENV_ROOT", ".pyenv", rbenv_parts},
    {"rbenv", "RBENV_ROOT", ".rbenv", rbenv_parts},
    {"nodenv", "NODENV_ROOT", ".nodenv", rbenv_parts},
    {"goenv", "GOENV_ROOT", ".goenv", rbenv_parts},
    {"jenv", "JENV_ROOT", ".jenv", rbenv_parts},
    {"asdf", "ASDF_DATA_DIR", ".asdf",
     "asdf.sh bin defaults lib libexec plugins shims version.txt installs/*/*", ".tool-versions"},
    {"mise", "MISE_DATA_DIR", ".local/share/mise", "plugins shims installs/*/*", ".tool-versions"},
    {"nvm", "NVM_DIR", ".nvm", "alias nvm.sh nvm-exec versions/*/*"},
    {"volta", "VOLTA_HOME", ".volta", "bin layout.v* tools/shared tools/user tools/image/*/*", "",
     "cache log tmp"},
    {"sdk", "SDKMAN_DIR", ".sdkman", "bin libexec src candidates/*/*"},
    {"uv", "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "*-*"},
    {"elan", "ELAN_HOME", ".elan", "settings.toml toolchains/*"},
    {"ghcup", "", ".ghcup", "bin ghc/* hls/*"},
});

// Each names an installation, whose `bin` counts as being on PATH.
constexpr std::string_view installation_variables =
    "JAVA_HOME GOROOT MAVEN_HOME M2_HOME GRADLE_HOME VIRTUAL_ENV CONDA_PREFIX";
constexpr std::string_view version_variables =
    "RUSTUP_TOOLCHAIN PYENV_VERSION RBENV_VERSION NODENV_VERSION GOENV_VERSION JENV_VERSION "
    "GOTOOLCHAIN CONDA_DEFAULT_ENV DOTNET_ROOT";

// Left out of every folder that is granted for a toolchain's sake.
constexpr std::string_view token_names =
    ".npmrc npmrc .yarnrc .yarnrc.yml .bunfig.toml .pypirc pip.conf uv.toml .condarc condarc "
    ".mambarc .netrc .git-credentials .gemrc credentials credentials.toml credentials.json "
    "auth.json auth.toml token .token gradle.properties .env .envrc .ssh .aws .gnupg .kube";
constexpr std::string_view nested_tokens =
    "etc/npmrc etc/pip.conf etc/gemrc etc/conda/activate.d conda-meta/state conf/settings.xml "
    "conf/settings-security.xml init.d pkgs/urls pkgs/urls.txt";

}  // namespace postern::confine::layouts
