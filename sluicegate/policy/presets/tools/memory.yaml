# @modelcontextprotocol/server-memory. An earlier session may have saved a stranger's text.
server:
  package: npm:@modelcontextprotocol/server-memory@2026.8.31
  sources: ["image:docker.io/mcp/memory"]
  writes_file: {MEMORY_FILE_PATH: ~/.local/share/mcp-memory/memory.jsonl}
  gated_call: {tool: create_entities}

x-read: &read {effect: read_only}
# What comes back is what was sent.
x-write: &write {effect: internal_write, output: trusted, private: false}

tools:
  read_graph: *read
  search_nodes: *read
  open_nodes: *read
  create_entities: *write
  create_relations: *write
  add_observations: *write
  delete_entities: *write
  delete_observations: *write
  delete_relations: *write
resources: *read
