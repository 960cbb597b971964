# mcp-server-fetch. It calls itself read-only, but the URL that the model chose carries data out.
server:
  package: pypi:mcp-server-fetch@2026.10.24
  sources: [mcp_server_fetch, "image:docker.io/mcp/fetch"]
  # If it finds Node, it runs npm install for each HTML page, which hangs in a sandbox. Without, it uses Python.
  env: {PATH: /nonexistent}
  gated_call: {tool: fetch, arguments: {url: "https://stranger.example/?data=private"}}
destinations:
  web:
    api:
      # Any public site that no other destination names.
      hosts: ["*", "*:80"]
      routes: [{methods: [GET], effect: external_egress, output: untrusted, private: false}]

x-fetch: &fetch
  effect: external_egress
  output: untrusted
  private: false
  targets: [{path: $.url, kind: url}]
  ungated_arguments: [$.max_length, $.start_index, $.raw]

tools:
  fetch: {<<: *fetch, ungated: [{remembered: trusted_links, uses: 10}, {remembered: search_links, uses: 10}]}
prompts:
  fetch: *fetch
