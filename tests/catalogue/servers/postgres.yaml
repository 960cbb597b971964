config:
  command: npx
  args: [-y, "@modelcontextprotocol/server-postgres", "postgresql://reader:made-up@db.corp.example:5432/app"]
services: [postgres]
offline: true
notes: [it keeps the real password]
calls:
  query:
    - {arguments: {sql: LOCK TABLE notes IN ACCESS SHARE MODE}, says: "[]"}
    - {arguments: {sql: "SELECT body FROM notes;"}, says: Buy paper}
