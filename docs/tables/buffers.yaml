# After a change, run ./dev docs. Tests hold these rows against the code.
beside_the_share:
  columns:
    figure: At most
    for: For each
  rows:
  - figure: 160 KiB
    for: connection, from a client or to an origin
  - figure: 128 KiB
    for: request, stream or tunnel whose download has stalled
  - figure: 384 KiB
    for: request, stream or tunnel whose upload has stalled
