#!/usr/bin/bash
# A probe for an admin listener on loopback: postern-ready [/readyz|/healthz [FAULT]]
# It passes in spite of the fault that is named, such as `store`.
exec 3<>/dev/tcp/127.0.0.1/9901 || exit 1
printf 'GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n' "${1:-/readyz}" >&3
read -r -d '' answer <&3
body=${answer#*$'\r\n\r\n'}
printf '%s\n' "$body"
[[ $answer == 'HTTP/1.1 200 '* || ($# == 2 && $body == "$2:"* && $body != *$'\n'*) ]]
