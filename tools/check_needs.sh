#!/usr/bin/env bash
# On a system whose packages ./dev does not know, names what is missing:
#
#   tools/check_needs.sh LLVM_SUFFIX PURPOSE...
set -euo pipefail
llvm=$1
shift
missing=()

programs() {
  for name; do command -v "$name" >/dev/null || missing+=("the program $name"); done
}

compiles() { "clang++$llvm" -std=c++20 -x c++ - -o /dev/null "${@:2}" <<<"$1"$'\nint main() {}' 2>/dev/null; }

check_build() {
  programs "clang++$llvm" "ld.lld$llvm" "llvm-ar$llvm" "llvm-profdata$llvm" meson ninja ccache pkg-config python3
  local module
  for module in CLI11 fmt hiredis ldns libbpf libbrotlidec libcares libcrypto libnghttp2 libseccomp libssl \
    libtcmalloc_minimal libzstd prometheus-cpp-core re2 simdjson spdlog tomlplusplus yaml-cpp zlib; do
    pkg-config --exists "$module" 2>/dev/null || missing+=("the development files of $module")
  done
  compiles $'#include <boost/version.hpp>\nstatic_assert(BOOST_VERSION >= 108100);' ||
    missing+=("the headers of Boost 1.81 or later")
  compiles '' -static-pie -lseccomp || missing+=("the static libraries of glibc, libstdc++ and libseccomp")
}

for purpose; do
  case $purpose in
    build) check_build ;;
    lab) programs ip iptables nft unshare curl openssl nginx ;;
    *) missing+=("Debian 12, for what packages.txt lists under '$purpose'") ;;
  esac
done
((${#missing[@]} > 0)) || exit 0
{
  echo "./dev installs packages only on Debian 12 and 13. Here it still needs:"
  printf '  %s\n' "${missing[@]}"
  echo "Or build on Debian, as in a container, and bring over the archive that ./dev package makes."
} >&2
exit 1
