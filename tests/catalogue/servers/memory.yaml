config:
  command: npx
  args: [-y, "@modelcontextprotocol/server-memory"]
  env: {MEMORY_FILE_PATH: "${userHome}/notes/memory.jsonl"}
offline: true
calls:
  create_entities: {arguments: {entities: [{name: Ann, entityType: person, observations: [Likes tea]}]}, says: Ann}
  read_graph: {says: Likes tea}
  delete_entities: {arguments: {entityNames: [Ann]}, says: deleted}
