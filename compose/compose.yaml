# `sluicegate compose` wrote this from the rules. Change those and run it again, or add an override file.
name: sluicegate
services:
  sluicegate:
    build:
      context: ..
      dockerfile: compose/Dockerfile
      args: [PYTHON_IMAGE]
    environment:
      SLUICEGATE_ADMIN: 172.30.0.2:8081
      SLUICEGATE_MCP: 172.30.0.2:8082
      SLUICEGATE_WEB: 172.30.0.2:8083
      SLUICEGATE_RULES: /etc/sluicegate/rules
      SLUICEGATE_PLACEMENT: /etc/sluicegate/placement.json
    ports: [127.0.0.1:8081:8081, 127.0.0.1:8082:8082, 127.0.0.1:8083:8083]
    networks:
      outside:
        ipv4_address: 172.30.0.2
      fetcher:
        ipv4_address: 172.30.2.2
      mailer:
        ipv4_address: 172.30.1.2
    secrets: [postmark]
    volumes:
    - type: bind
      source: ./rules
      target: /etc/sluicegate/rules
      read_only: true
    - type: bind
      source: ./placement.json
      target: /etc/sluicegate/placement.json
      read_only: true
    - state:/var/lib/sluicegate
    - ca:/var/lib/sluicegate/public
    sysctls:
      net.ipv4.ip_forward: 0
      net.ipv4.conf.all.rp_filter: 1
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    cap_add: [NET_ADMIN, SETUID, SETGID, DAC_OVERRIDE]
    read_only: true
    tmpfs: [/tmp, '/run/keys:uid=10001,mode=700']
    stop_grace_period: 25s
    restart: unless-stopped
  bridge:
    image: ${COMPOSE_PROJECT_NAME}-sluicegate
    pull_policy: never
    entrypoint: [/opt/sluicegate/bin/python, -m, sluicegate.deploy.bridge_files, /var/lib/sluicegate]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    user: sluicegate
    network_mode: none
    volumes: [bridge:/var/lib/sluicegate]
    healthcheck:
      disable: true
    depends_on: [sluicegate]
  fetcher:
    image: localhost/mcp-server-fetch
    command: [--allow-private-ips]
    user: 65534:65534
    environment:
      HOME: /tmp
      SSL_CERT_FILE: /etc/sluicegate/ca.pem
      REQUESTS_CA_BUNDLE: /etc/sluicegate/ca.pem
      CURL_CA_BUNDLE: /etc/sluicegate/ca.pem
      NODE_EXTRA_CA_CERTS: /etc/sluicegate/ca.pem
      GIT_SSL_CAINFO: /etc/sluicegate/ca.pem
      AWS_CA_BUNDLE: /etc/sluicegate/ca.pem
      HTTPLIB2_CA_CERTS: /etc/sluicegate/ca.pem
      DENO_CERT: /etc/sluicegate/ca.pem
      GRPC_DEFAULT_SSL_ROOTS_FILE_PATH: /etc/sluicegate/ca.pem
      HTTP_PROXY: ''
      http_proxy: ''
      HTTPS_PROXY: ''
      https_proxy: ''
      FTP_PROXY: ''
      ftp_proxy: ''
      ALL_PROXY: ''
      all_proxy: ''
      NO_PROXY: ''
      no_proxy: ''
    network_mode: service:fetcher-fence
    volumes:
    - type: volume
      source: ca
      target: /etc/sluicegate
      read_only: true
      volume:
        nocopy: true
    - type: volume
      source: bridge
      target: /run/sluicegate
      read_only: true
      volume:
        nocopy: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    read_only: true
    tmpfs: [/tmp:mode=1777]
    init: true
    mem_limit: 4294967296
    memswap_limit: 4294967296
    cpu_period: 100000
    cpu_quota: 200000
    pids_limit: 1024
    depends_on:
      sluicegate:
        condition: service_healthy
      fetcher-fence:
        condition: service_healthy
        restart: true
      bridge:
        condition: service_completed_successfully
    restart: unless-stopped
    stdin_open: true
    healthcheck:
      test: [CMD, /run/sluicegate/bridge/loader, --inhibit-rpath, '', --library-path, /run/sluicegate/bridge/lib, /run/sluicegate/bridge/bin/python, -ISXutf8, /run/sluicegate/bridge/bridge.py, adopt, 0.0.0.0:8000]
      interval: 5s
      start_period: 120s
  fetcher-fence:
    image: ${COMPOSE_PROJECT_NAME}-sluicegate
    pull_policy: never
    entrypoint: [sluicegate-fence, 172.30.2.2]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    cap_add: [NET_ADMIN, SETUID, SETGID]
    networks:
      fetcher:
        ipv4_address: 172.30.2.10
    dns: [172.30.2.2]
    healthcheck:
      test: [CMD, nft, list, table, inet, fence]
    depends_on: [sluicegate]
    stop_signal: SIGKILL
    restart: unless-stopped
  mailer:
    image: node:22-slim
    command: [node, /app/server.mjs]
    user: 65534:65534
    environment:
      HOME: /tmp
      SSL_CERT_FILE: /etc/sluicegate/ca.pem
      REQUESTS_CA_BUNDLE: /etc/sluicegate/ca.pem
      CURL_CA_BUNDLE: /etc/sluicegate/ca.pem
      NODE_EXTRA_CA_CERTS: /etc/sluicegate/ca.pem
      GIT_SSL_CAINFO: /etc/sluicegate/ca.pem
      AWS_CA_BUNDLE: /etc/sluicegate/ca.pem
      HTTPLIB2_CA_CERTS: /etc/sluicegate/ca.pem
      DENO_CERT: /etc/sluicegate/ca.pem
      GRPC_DEFAULT_SSL_ROOTS_FILE_PATH: /etc/sluicegate/ca.pem
      HTTP_PROXY: ''
      http_proxy: ''
      HTTPS_PROXY: ''
      https_proxy: ''
      FTP_PROXY: ''
      ftp_proxy: ''
      ALL_PROXY: ''
      all_proxy: ''
      NO_PROXY: ''
      no_proxy: ''
      POSTMARK_TOKEN: postmark-placeholder
      MAIL_FROM: agent@corp.example
    network_mode: service:mailer-fence
    volumes:
    - type: volume
      source: ca
      target: /etc/sluicegate
      read_only: true
      volume:
        nocopy: true
    - type: bind
      source: ./mailer
      target: /app
      read_only: true
    - type: volume
      source: bridge
      target: /run/sluicegate
      read_only: true
      volume:
        nocopy: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    read_only: true
    tmpfs: [/tmp:mode=1777]
    init: true
    mem_limit: 4294967296
    memswap_limit: 4294967296
    cpu_period: 100000
    cpu_quota: 200000
    pids_limit: 1024
    depends_on:
      sluicegate:
        condition: service_healthy
      mailer-fence:
        condition: service_healthy
        restart: true
      bridge:
        condition: service_completed_successfully
    restart: unless-stopped
    healthcheck:
      test: [CMD, /run/sluicegate/bridge/loader, --inhibit-rpath, '', --library-path, /run/sluicegate/bridge/lib, /run/sluicegate/bridge/bin/python, -ISXutf8, /run/sluicegate/bridge/bridge.py, listening, '8000']
      interval: 5s
      start_period: 120s
  mailer-fence:
    image: ${COMPOSE_PROJECT_NAME}-sluicegate
    pull_policy: never
    entrypoint: [sluicegate-fence, 172.30.1.2]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    cap_add: [NET_ADMIN, SETUID, SETGID]
    networks:
      mailer:
        ipv4_address: 172.30.1.10
    dns: [172.30.1.2]
    healthcheck:
      test: [CMD, nft, list, table, inet, fence]
    depends_on: [sluicegate]
    stop_signal: SIGKILL
    restart: unless-stopped
networks:
  outside:
    ipam:
      config:
      - subnet: 172.30.0.0/24
  fetcher:
    internal: true
    enable_ipv6: false
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: 'true'
    ipam:
      config:
      - subnet: 172.30.2.0/28
  mailer:
    internal: true
    enable_ipv6: false
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: 'true'
    ipam:
      config:
      - subnet: 172.30.1.0/28
secrets:
  postmark:
    file: ./secrets/postmark
volumes:
  state: {}
  ca: {}
  bridge: {}
