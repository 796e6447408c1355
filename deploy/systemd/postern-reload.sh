#!/bin/sh
# The service's ExecReload: postern-reload MAIN_PID [FLAG OF `postern serve`...]
#
# It reloads the files. But if the program has been replaced, or the file `take-over` is in the state
# folder, a new server takes over. That must start here, to be in the service's cgroup and sandbox.
set -eu
old=$1
shift
config=/etc/postern/postern.yaml
request=${STATE_DIRECTORY:-/var/lib/postern}/take-over

inode_of() { stat --dereference --format=%d:%i "$1"; }

if [ ! -e "$request" ] && [ "$(inode_of "/proc/$old/exe")" = "$(inode_of "$(command -v postern)")" ]; then
  exec postern reload --config "$config"
fi
rm -f "$request"

# From a subshell, so that it becomes a child of systemd. It makes itself the main process.
exec 3>&1
new=$(
  postern serve --config "$config" --take-over "$@" >&3 3>&- &
  echo $!
)
until [ "$(systemctl show --property=MainPID --value postern.service)" = "$new" ]; do
  if ! kill -0 "$new" 2>/dev/null; then
    echo 'the new server has not started, so the old one goes on' >&2
    exit 1
  fi
  sleep 0.1
done
