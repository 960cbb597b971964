# Sluicegate and two example servers. docs/how-to/containers.md explains it, and how to add a server.
name: sluicegate

services:
  sluicegate:
    build:
      context: ..
      dockerfile: compose/Dockerfile
      args: [PYTHON_IMAGE]
    environment:
      # These listen on the outside network only, where the host's published ports arrive.
      SLUICEGATE_ADMIN: 172.30.0.2:8081
      SLUICEGATE_MCP: 172.30.0.2:8082
      SLUICEGATE_WEB: 172.30.0.2:8083
    ports:
      - 127.0.0.1:8081:8081 # the console and the admin API
      - 127.0.0.1:8082:8082 # the MCP gateway
      - 127.0.0.1:8083:8083 # mitmweb
    networks:
      outside: {ipv4_address: 172.30.0.2}
      mailer: {ipv4_address: 172.30.1.2}
      fetcher: {ipv4_address: 172.30.2.2}
    secrets: [postmark] # the rules find each at /run/keys/NAME
    volumes:
      - ./rules:/etc/sluicegate/rules:ro
      - state:/var/lib/sluicegate
      - ca:/var/lib/sluicegate/public
    sysctls:
      net.ipv4.ip_forward: 0 # nothing is routed; what leaves is sent by the proxy itself
      net.ipv4.conf.all.rp_filter: 1 # a server's address counts only on that server's network
    cap_drop: [ALL]
    cap_add: [NET_ADMIN, SETUID, SETGID, DAC_OVERRIDE] # given up once the firewall is set
    security_opt: [no-new-privileges]
    read_only: true
    tmpfs: [/tmp, "/run/keys:uid=10001,mode=700"]
    stop_grace_period: 25s
    restart: unless-stopped

  # A Node server that speaks Streamable HTTP.
  mailer:
    extends: {file: templates.yaml, service: server}
    # Pin an image by adding its digest: node:22-slim@sha256:...
    image: ${NODE_IMAGE:-node:22-slim}
    command: [node, /app/server.mjs]
    volumes: [./mailer:/app:ro]
    environment:
      POSTMARK_TOKEN: postmark-placeholder
      MAIL_FROM: ${MAIL_FROM:-agent@corp.example}
    healthcheck: &listening # on port 8000, which is 1F40
      test: [CMD, grep, -q, ":1F40 ", /proc/net/tcp, /proc/net/tcp6]
      interval: 3s
      start_period: 60s
    network_mode: service:mailer-fence
    depends_on: {mailer-fence: {condition: service_healthy, restart: true}}
  mailer-fence:
    extends: {file: templates.yaml, service: fence}
    networks: {mailer: {ipv4_address: 172.30.1.10}}
    dns: &mailer-gate [172.30.1.2]
    command: *mailer-gate

  # mcp-server-fetch, which only speaks stdio.
  fetcher:
    extends: {file: templates.yaml, service: server}
    build:
      context: fetcher
      args: [PYTHON_IMAGE]
    healthcheck: *listening
    network_mode: service:fetcher-fence
    depends_on: {fetcher-fence: {condition: service_healthy, restart: true}}
  fetcher-fence:
    extends: {file: templates.yaml, service: fence}
    networks: {fetcher: {ipv4_address: 172.30.2.10}}
    dns: &fetcher-gate [172.30.2.2]
    command: *fetcher-gate

networks:
  outside:
    ipam: {config: [subnet: 172.30.0.0/24]}
  mailer:
    <<: &closed
      internal: true
      enable_ipv6: false
      driver_opts: {com.docker.network.bridge.inhibit_ipv4: "true"} # the host takes no address on it
    ipam: {config: [subnet: 172.30.1.0/24]}
  fetcher:
    <<: *closed
    ipam: {config: [subnet: 172.30.2.0/24]}

secrets:
  postmark: {file: secrets/postmark}

volumes:
  state:
  ca:
