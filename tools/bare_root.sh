#!/usr/bin/env bash
# Prints the folder of a bare Debian root, in which apt can install without a network: git, curl,
# systemd and the given packages' dependencies are downloaded, and not installed. Needs root.
#
#   tools/bare_root.sh CODENAME CACHE_FOLDER [PACKAGE_FILE...]
set -euo pipefail
depends="git, curl, ca-certificates, systemd"
for package in "${@:3}"; do depends+=", $(dpkg-deb --field "$package" Depends)"; done
root=$2/bare-root-$1-$({ cat "$0" && echo "$depends"; } | sha256sum | cut -c1-16)

if [[ ! -d $root ]]; then
  echo "Making a bare root of Debian $1 in $root" >&2
  # shellcheck disable=SC2016 # apt fills it in.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sort -u | sed -n 1p)
  [[ -n $mirror ]] || { echo "apt has no list of Debian 12's packages: run apt-get update." >&2; exit 1; }
  mkdir -p "$2"
  rm -rf "$root.part"
  # In a mount namespace of its own, so that a failure leaves nothing mounted.
  unshare --mount debootstrap --variant=minbase "$1" "$root.part" "$mirror" >"$root.log" ||
    { tail "$root.log" >&2; exit 1; }
  cp /etc/hosts "$root.part/etc" # The mirror may be named there.
  chroot "$root.part" apt-get clean
  chroot "$root.part" apt-get satisfy -qq --download-only --no-install-recommends "$depends" >&2
  mv "$root.part" "$root"
  rm "$root.log"
fi
echo "$root"
