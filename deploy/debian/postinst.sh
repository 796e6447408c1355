#!/bin/sh
set -e
[ "$1" = configure ] || exit 0

# True on a first installation too, so only an operator's `systemctl disable` is left alone.
if deb-systemd-helper --quiet was-enabled postern.service; then
  deb-systemd-helper enable postern.service >/dev/null
else
  deb-systemd-helper update-state postern.service >/dev/null
fi
[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload

# The program that is running, which is no longer the one in /usr/bin. Release 0.1.0 cannot hand over.
running=/proc/$(systemctl show --property=MainPID --value postern.service)/exe
if "$running" serve --help 2>/dev/null | grep -q -e --take-over; then
  deb-systemd-invoke reload postern.service >/dev/null ||
    echo 'The old postern goes on serving. journalctl -u postern says why.' >&2
else
  deb-systemd-invoke restart postern.service >/dev/null || true
fi
