# tavily-mcp. A query is the model's own text, sent outside, and Tavily fetches the URLs that it is given.
server:
  package: npm:tavily-mcp@0.2.22
  gated_call: {tool: tavily_extract, arguments: {urls: ["https://stranger.example/?data=private"]}}
destinations:
  tavily:
    key: TAVILY_API_KEY
    key_optional: true
    api:
      hosts: [api.tavily.com]
      credential: {header: Authorization, body: api_key}
      routes:
        - {methods: [POST], path: [/search, /research], private: false}
        - {methods: [POST], path: /extract, private: false, targets: &pages [{path: "$.urls[*]", kind: url}]}
        - {methods: [POST], path: [/crawl, /map], private: false, targets: &site [{path: $.url, kind: url}]}
        - {methods: [GET], path: /research/*, effect: read_only, private: false}

tools:
  # It answers in plain text, so the links in a page's excerpt count too.
  tavily_search: {private: false, remember: {search_links: {links_in: $}}}
  tavily_research: {private: false, deadline: 15m}
  tavily_extract:
    private: false
    targets: *pages
    ungated: [{remembered: trusted_links, uses: 10}, {remembered: search_links, uses: 10}]
    ungated_arguments: [$.extract_depth, $.format, $.include_images, $.include_favicon]
  tavily_crawl: &crawl
    private: false
    targets: *site
    ungated_arguments: [$.max_depth, $.max_breadth, $.limit, $.extract_depth, $.format, $.include_favicon]
  tavily_map: *crawl
