# postern on the gateway of a network, for any number of agents. See docs/reference/docker.md.
services:
  postern:
    image: postern
    command: >-
      serve --network interface:postern0 --policy /policy.yaml --state-dir /state
      --identity proc --listen off
    # It sets the host's firewall, and looks into other containers to name their binaries.
    network_mode: host
    pid: host
    user: "0"
    cap_drop: [ALL]
    cap_add: [NET_ADMIN, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH]
    volumes:
      - ./policy.yaml:/policy.yaml:ro
      - state:/state
      - trust:/run/postern/interface@postern0
    healthcheck: {test: [CMD, postern-ready], interval: 1s, retries: 30}
    restart: unless-stopped

  agent:
    image: ${AGENT_IMAGE:-my-agent}
    depends_on:
      postern: {condition: service_healthy}
    networks: [agents]
    dns: [172.30.0.1] # Without it, Docker may resolve names around postern.
    cap_drop: [NET_RAW]
    env_file: agent.env
    volumes:
      - trust:/etc/postern:ro

networks:
  agents:
    driver_opts: {com.docker.network.bridge.name: postern0}
    ipam:
      config: [{subnet: 172.30.0.0/24, gateway: 172.30.0.1}]

volumes:
  state:
  trust:
