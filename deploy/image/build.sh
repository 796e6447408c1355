#!/usr/bin/env bash
# Makes the image `postern` from a built binary and the few programs and libraries that it needs.
#
#   sudo deploy/image/build.sh [docker|podman] [BINARY]
set -euo pipefail
here=$(dirname "$0")
engine=${1:-docker}
binary=${2:-$here/../../build/postern}

((EUID == 0)) || { echo "Run this with sudo: it sets owners and capabilities of files." >&2; exit 2; }
[[ -x $binary ]] || { echo "There is no $binary: run ./dev build first." >&2; exit 2; }

umask 022
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

for program in "$binary" /usr/sbin/nft /usr/bin/{bash,setpriv,sleep}; do
  install -D "$program" "$root/usr/bin/$(basename "$program")"
  ldd "$program" | grep -o '/[^ ]*' | xargs cp --dereference --parents --target-directory="$root"
done
install "$here/entrypoint.sh" "$root/usr/bin/postern-entrypoint"
install "$here/ready.sh" "$root/usr/bin/postern-ready"
setcap cap_sys_ptrace,cap_dac_read_search+p "$root/usr/bin/setpriv"
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
install -d -o 1337 -g 1337 "$root/var/lib/postern" "$root/run/postern/sidecar"
# Podman 5 gives a volume that is still empty to each container that mounts it, the agent too.
install -m 644 -o 1337 -g 1337 /dev/null "$root/run/postern/sidecar/.keep"

tar --create --xattrs --numeric-owner --directory="$root" . | "$engine" import \
  --change 'ENV PATH=/usr/bin' --change 'ENV XDG_STATE_HOME=/var/lib' \
  --change 'USER 1337:1337' --change 'ENTRYPOINT ["/usr/bin/postern-entrypoint"]' - postern
