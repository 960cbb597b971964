# mongodb-mcp-server. Whoever can fill a field writes what comes back. Left out: connecting to a URL that the model
# chose, exports, the documentation search, and the Atlas tools, which make database users.
server:
  package: npm:mongodb-mcp-server@2.1.1
  env: {MDB_MCP_TELEMETRY: disabled, DO_NOT_TRACK: "1"}
  notes:
    - >-
      it reaches one host, and can't look up a mongodb+srv:// name; for a cluster, name one member in a mongodb:// URL
      with directConnection=true
  gated_call: {tool: drop-database, arguments: {database: app}}
destinations:
  mongodb:
    # A connection isn't read, so only the tools' labels below tell a read from a write.
    tcp: {port: 27017, effect: read_only}
    host: &url [MDB_MCP_CONNECTION_STRING, --connectionString, argument]
    key: *url

x-read: &read {effect: read_only}
x-write: &write {effect: internal_write}
x-pipeline: &pipeline
  - <<: *read
    when: {"$.pipeline[*]['$out']": {absent: true}, "$.pipeline[*]['$merge']": {absent: true}}
  # A federated database can write these stages' output to a bucket or another cluster.
  - effect: external_egress

tools:
  list-connections: *read
  list-databases: *read
  list-collections: *read
  db-stats: *read
  collection-indexes: *read
  collection-schema: *read
  collection-storage-size: *read
  count: *read
  find: *read
  explain: *read
  mongodb-logs: *read
  aggregate: *pipeline
  aggregate-db: *pipeline
  insert-many: *write
  update-many: *write
  delete-many: *write
  create-collection: *write
  rename-collection: *write
  create-index: *write
  drop-index: *write
  drop-collection: *write
  drop-database: *write
