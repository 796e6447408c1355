# postern beside one agent, with no rights over the host. See docs/reference/sidecar.md.
services:
  # Holds the namespaces that the others share, and so the rules. Docker's resolver is absent from
  # the default bridge, so postern can use the host's.
  box:
    image: postern
    entrypoint: [sleep, infinity]
    init: true
    network_mode: bridge
    cap_drop: [ALL]

  rules:
    image: postern
    command: redirect install --sidecar 1337
    network_mode: service:box
    user: "0"
    cap_drop: [ALL]
    cap_add: [NET_ADMIN]

  postern:
    image: postern
    command: serve --sidecar --policy /policy.yaml --identity proc --listen off
    network_mode: service:box
    pid: service:box
    cap_drop: [ALL]
    cap_add: [SYS_PTRACE, DAC_READ_SEARCH]
    volumes:
      - ./policy.yaml:/policy.yaml:ro
      - state:/var/lib/postern
      - trust:/run/postern/sidecar
    healthcheck: {test: [CMD, postern-ready], interval: 1s, retries: 30}

  agent:
    image: ${AGENT_IMAGE:-my-agent}
    depends_on:
      rules: {condition: service_completed_successfully}
      postern: {condition: service_healthy}
    network_mode: service:box
    pid: service:box
    # With any of these, it could send packets of its own making, or become postern's user.
    cap_drop: [NET_RAW, SETUID]
    security_opt: [no-new-privileges]
    env_file: agent.env
    volumes:
      - trust:/etc/postern:ro

volumes:
  state:
  trust:
