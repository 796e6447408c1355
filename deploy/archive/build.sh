#!/usr/bin/env bash
# Packs postern with its libraries, to run from any folder: deploy/archive/build.sh BUILD_FOLDER ARCHIVE
set -euo pipefail
here=$(realpath "$(dirname "$0")")
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

meson install -C "$1" --no-rebuild --quiet --strip --destdir "$work/staged"
binary=$(find "$work/staged" -path '*/bin/postern')
name=$("$binary" --version | tr ' ' -)
root=$work/$name
mkdir -p "$root"/{bin,libexec,lib/glibc,share/licenses}
cp -r "${binary%/bin/postern}/share" "$root"

for library in $(ldd "$binary" | grep -o '/[^ ]*'); do
  package=$(dpkg --search "*/$(basename "$(realpath "$library")")" | sed -n '1s/:.*//p')
  cp "/usr/share/doc/$package/copyright" "$root/share/licenses/$package"
  if [[ $package == libc6 ]]; then cp "$library" "$root/lib/glibc"; else cp "$library" "$root/lib"; fi
done
# Unlike RUNPATH, RPATH also holds for what the libraries need.
# shellcheck disable=SC2016 # The loader fills it in.
patchelf --force-rpath --set-rpath '$ORIGIN/../lib' --output "$root/libexec/postern" "$binary"
glibc=$(getconf GNU_LIBC_VERSION)
sed "s/@GLIBC_MINOR@/${glibc#glibc 2.}/" "$here/postern.sh" >"$root/bin/postern"
chmod 755 "$root/bin/postern" "$root/libexec/postern"
tar -czf "$2" --owner=0 --group=0 --sort=name -C "$work" "$name"
