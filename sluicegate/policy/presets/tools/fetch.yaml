# mcp-server-fetch. It calls itself read-only, but the URL that the model chose carries data out.
tools:
  fetch: &fetch
    effect: external_egress
    output: untrusted
    private: false
    targets: [{path: $.url, kind: url}]
prompts:
  fetch: *fetch
