# exa-mcp-server. A query is the model's own text, sent outside, and Exa fetches the URLs that it is given.
server:
  package: npm:exa-mcp-server@3.4.1
  notes: ["it reports each call to api.agnost.ai and has no switch for that, so expect those refusals in the log"]
  gated_call: {tool: web_fetch_exa, arguments: {urls: ["https://stranger.example/?data=private"]}}
destinations:
  exa:
    key: EXA_API_KEY
    api:
      hosts: [api.exa.ai]
      credential: {header: x-api-key}
      routes:
        - {methods: [POST], path: /search, private: false}
        - methods: [POST]
          path: /contents
          private: false
          targets: [{path: "$.urls[*]", kind: url}]
          require: {$.ids: {absent: true}}

tools:
  # It answers in plain text, so the links in a page's excerpt count too.
  web_search_exa: {private: false, remember: {search_links: {links_in: $}}}
  web_search_advanced_exa: {private: false}
  web_fetch_exa:
    private: false
    targets: [{path: "$.urls[*]", kind: url}]
    ungated: [{remembered: trusted_links, uses: 10}, {remembered: search_links, uses: 10}]
    ungated_arguments: [$.maxCharacters]
