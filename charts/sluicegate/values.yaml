# docs/how-to/kubernetes.md explains these.

# Sluicegate's image, which you build from compose/Dockerfile.
image: ""
imagePullSecrets: [] # such as [{name: registry}], for the servers' images too

# What `sluicegate helm` prints. Don't write it by hand.
rules: {}

# The Secret with the keys postgres-url and admin-token, and one for each env or file that the rules' secrets name.
secretName: sluicegate
# Keys that are kept elsewhere, such as {postgres-url: {name: database-app, key: uri}}.
secretKeys: {}

# Certificates as PEM text: more CAs to trust in upstreams, and the database's CA for sslmode=verify-full.
upstreamCa: ""
storeCa: ""
# A Secret of the type kubernetes.io/tls, with which every Service speaks TLS. It has to name them all.
tlsSecret: ""
# Further variables for Sluicegate's containers, such as SLUICEGATE_CONNECT_TO.
env: {}

# For every server's pod.
defaults:
  replicas: 1
  sessionAffinity: None # ClientIP keeps an agent at one replica
  # A pod that is told to stop takes calls for lingerSeconds, while the Service forgets it. Open ones get drainSeconds.
  lingerSeconds: 5
  drainSeconds: 60
  # Of the server's container. Its limits are the rules' memory and cpus.
  requests: {cpu: 10m, memory: 32Mi}
  sidecarResources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {cpu: "2", memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
# The same keys for one server, by its name in the rules, such as {mailer: {replicas: 2}}.
servers: {}

console:
  # The keys of the file that `serve --oidc` takes. The Secret's key oidc-secret is at /run/keys/oidc-secret.
  oidc: {}
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {cpu: "1", memory: 512Mi}

# A second line, behind the fence. It holds for a whole pod, so it has to allow all that Sluicegate does.
networkPolicy:
  enabled: true
  # Who may reach the servers' Services, and who the console. By default, the namespace's other pods.
  agents: &others
    - podSelector:
        matchExpressions: [{key: app.kubernetes.io/name, operator: NotIn, values: [sluicegate]}]
  operators: *others
  # Who may scrape each sidecar's /metrics.
  scrapers: []
  # Egress rules. Narrow the first two to your resolver and your database.
  dns: [{ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}]
  store: [{ports: [{port: 5432}]}]
  outside:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
  # Destinations on private networks, Vault, or a company proxy.
  private: []
