# @upstash/context7-mcp. A query is the model's own text, sent outside, and anyone can add a library.
server:
  package: npm:@upstash/context7-mcp@4.7.1
  sources: [mcp.context7.com]
  gated_call: {tool: query-docs, arguments: {libraryId: /stranger/library, query: private}}
destinations:
  context7:
    key: [CONTEXT7_API_KEY, --api-key]
    key_optional: true
    api:
      hosts: [context7.com]
      credential: {header: Authorization}
      # A key may open a team's private libraries, so what comes back counts as private.
      routes: [{methods: [GET], path: [/api/v2/libs/search, /api/v2/context]}]

tools:
  resolve-library-id: {}
  query-docs: {}
