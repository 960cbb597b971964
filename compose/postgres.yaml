# Keeps sessions, approvals, pins and the log in PostgreSQL. Put a password in secrets/postgres, then:
#   docker compose -f compose.yaml -f postgres.yaml up
services:
  sluicegate:
    environment:
      SLUICEGATE_STORE: postgresql://sluicegate@postgres/sluicegate # the password is the secret named postgres
    secrets: [postgres]
    networks: {store: {}}
    depends_on: {postgres: {condition: service_healthy}}

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: sluicegate
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres
    secrets: [postgres]
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [store]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sluicegate]
      interval: 3s
      start_period: 120s
    restart: unless-stopped

networks:
  store:
    internal: true
    ipam: {config: [subnet: 172.30.255.0/24]}

secrets:
  postgres: {file: secrets/postgres}

volumes:
  postgres:
