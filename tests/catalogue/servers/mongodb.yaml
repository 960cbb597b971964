config:
  command: npx
  args: [-y, mongodb-mcp-server@latest]
  env: {MDB_MCP_CONNECTION_STRING: "mongodb://reader:made-up@mongo.corp.example:27017"}
services: [mongodb]
offline: true
notes: [it reaches one host, it keeps the real]
arguments: {connectionId: preconfigured, database: app, collection: notes}
calls:
  insert-many: {arguments: {documents: [{body: Buy paper}]}, says: Inserted}
  find: {says: Buy paper}
  aggregate:
    - {arguments: {pipeline: [{$match: {}}]}, says: Buy paper}
    - {arguments: {pipeline: [{$match: {}}, {$out: copies}]}}
left_out: [connect, disconnect, export, list-knowledge-sources, search-knowledge]
