#!/bin/sh
# Starts postern from an unpacked archive. A link to this file works too.
#
# The system's C library is used if it is new enough, since the system's own plug-ins need it: those
# for directory services, and NSS for Chromium's trust store.
#
# PATH may hold a project's folders, in which an agent can leave programs. So it is not searched.
from_system() { PATH=/usr/bin:/bin:/run/current-system/sw/bin env "$@" 2>/dev/null; }
postern_root=$(from_system readlink -f "$0")
postern_root=${postern_root%/*/*}
postern_glibc=$(from_system getconf GNU_LIBC_VERSION)
postern_glibc=${postern_glibc#glibc 2.}
postern_needs=@GLIBC_MINOR@
if [ "${postern_glibc%%.*}" -ge "$postern_needs" ] 2>/dev/null; then
  exec "$postern_root/libexec/postern" "$@"
fi
exec "$postern_root"/lib/glibc/ld-linux* --library-path "$postern_root/lib/glibc" \
  "$postern_root/libexec/postern" "$@"
