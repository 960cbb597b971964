# @brave/brave-search-mcp-server. A query is the model's own text, sent outside, and may name a URL for Brave to fetch.
server:
  package: npm:@brave/brave-search-mcp-server@2.1.4
  sources: ["image:docker.io/mcp/brave-search"]
  gated_call: {tool: brave_web_search, arguments: {query: private}}
destinations:
  brave:
    key: [BRAVE_API_KEY, --brave-api-key]
    api:
      hosts: [api.search.brave.com]
      credential: {header: X-Subscription-Token}
      routes:
        - methods: [GET]
          path:
            - /res/v1/web/search
            - /res/v1/images/search
            - /res/v1/news/search
            - /res/v1/videos/search
            - /res/v1/summarizer/search
            - /res/v1/llm/context
            - /res/v1/local/pois
            - /res/v1/local/descriptions
            - /res/v1/local/place_search
          private: false

x-search: &search {effect: external_egress, output: untrusted, private: false}
x-pages: &pages {<<: *search, remember: {search_links: {result: $.url}}}

tools:
  brave_web_search: *pages
  brave_image_search: *search
  brave_news_search: *pages
  brave_video_search: *search
  brave_local_search: *search
  brave_place_search: *search
  brave_llm_context: *search
  brave_summarizer: *search
