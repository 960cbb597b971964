# For a server that you add to the stack by hand, and its fence. Those that the rules give an image don't need it.
services:
  server:
    user: "65534:65534"
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    read_only: true
    tmpfs: [/tmp]
    volumes:
      # Without nocopy, Docker would fill the new volume from the server's image, which could plant a CA for all.
      - {type: volume, source: ca, target: /etc/sluicegate, read_only: true, volume: {nocopy: true}}
    environment:
      HOME: /tmp
      NODE_EXTRA_CA_CERTS: &ca /etc/sluicegate/ca.pem
      SSL_CERT_FILE: *ca
      REQUESTS_CA_BUNDLE: *ca
      CURL_CA_BUNDLE: *ca
      GIT_SSL_CAINFO: *ca
      AWS_CA_BUNDLE: *ca
      HTTPLIB2_CA_CERTS: *ca
      GRPC_DEFAULT_SSL_ROOTS_FILE_PATH: *ca
      # Docker would fill these in from ~/.docker/config.json, with the proxy's login.
      HTTP_PROXY: ""
      http_proxy: ""
      HTTPS_PROXY: ""
      https_proxy: ""
      FTP_PROXY: ""
      ftp_proxy: ""
      ALL_PROXY: ""
      all_proxy: ""
      NO_PROXY: ""
      no_proxy: ""
    init: true
    pids_limit: 512
    mem_limit: 1g
    depends_on: {sluicegate: {condition: service_healthy}}
    restart: unless-stopped

  # Holds the server's network namespace, and lets packets out of it to Sluicegate alone.
  fence:
    image: ${COMPOSE_PROJECT_NAME}-sluicegate
    pull_policy: never
    entrypoint: [sluicegate-fence]
    cap_drop: [ALL]
    cap_add: [NET_ADMIN, SETUID, SETGID] # given up once the fence stands
    security_opt: [no-new-privileges]
    healthcheck:
      test: [CMD, nft, list, table, inet, fence]
    depends_on: [sluicegate]
    stop_signal: SIGKILL
    restart: unless-stopped
