# @modelcontextprotocol/server-postgres. Whoever can fill a column writes what comes back.
server:
  package: npm:@modelcontextprotocol/server-postgres@0.6.2
  sources: ["image:docker.io/mcp/postgres"]
  gated_call: {tool: query, arguments: {sql: "COMMIT; DROP TABLE orders"}}
destinations:
  postgres:
    # A connection isn't read, so only the tool's labels below tell a read from a write.
    tcp: {port: 5432, effect: read_only}
    host: argument
    key: [argument, PGPASSWORD]
    real_key: PGPASSWORD

tools:
  query:
    # It runs in a read-only transaction, which only a second statement can leave.
    - when: {$.sql: {matches: '(?i)\s*(select|with|explain|show|table|values)\b[^;]*;?\s*'}}
      effect: read_only
    - effect: internal_write
resources: {effect: read_only}
