#!/usr/bin/env bash
# The compiler of ./dev's builds: tools/compile.sh COMPILER ARGUMENT...
#
# It adds ccache and a precompiled header. A header fits only the flags that it was made with, so
# there is one for each set. They lie outside the checkout, so that every checkout has the same
# commands and shares ccache's results.
set -euo pipefail
compiler=$1
shift
# Meson's probes, and links.
[[ " $* " == *' -std=c++20 '*' -MD '* ]] || exec ccache "$compiler" "$@"
# Only dpkg tells when the system's headers have changed.
[[ -f /var/lib/dpkg/status ]] || exec ccache "$compiler" "$@"

flags=()
for word; do
  case $word in
    -fcolor-diagnostics | -fdiagnostics-* | -fprofile-instr-use=*) ;;
    -std=* | -O* | -f* | -g* | -m* | -pthread | -D_* | -DNDEBUG | -DBOOST* | -DFMT*) flags+=("$word") ;;
  esac
done
header=${BASH_SOURCE[0]%/*}/precompiled.hpp
key=$(sha256sum <<<"$compiler ${flags[*]} $(<"$header")")
stem=${XDG_CACHE_HOME:-$HOME/.cache}/postern/pch/${key:0:16}

# An upgrade may have changed the compiler or the system's headers. If not, the same bytes result.
is_current() { [[ $stem.pch -nt /var/lib/dpkg/status ]]; }
if ! is_current; then
  mkdir -p "${stem%/*}"
  (
    flock 9
    is_current && exit
    [[ -f $stem.hpp ]] || cp "$header" "$stem.hpp"
    cd "${stem%/*}" # Debug information names the working folder.
    "$compiler" "${flags[@]}" -x c++-header -fpch-instantiate-templates -Xclang -fno-pch-timestamp \
      "$stem.hpp" -o "$stem.part"
    mv "$stem.part" "$stem.pch"
  ) 9>"$stem.lock"
fi
export CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
exec ccache "$compiler" -include-pch "$stem.pch" "$@"
