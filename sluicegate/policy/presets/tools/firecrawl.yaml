# firecrawl-mcp. Firecrawl fetches the URLs that it is given, and a query or a prompt is the model's own text, sent
# outside. Left out: monitors and webhooks, which report to an address later; remote browsers and their saved logins;
# uploads; paid data providers; and feedback to Firecrawl.
server:
  package: npm:firecrawl-mcp@3.26.0
  env: {FIRECRAWL_NO_SEARCH_FEEDBACK: "1", FIRECRAWL_NO_ENDPOINT_FEEDBACK: "1"}
  gated_call: {tool: firecrawl_scrape, arguments: {url: "https://stranger.example/?data=private"}}

x-none: &none {absent: true}
x-plain: &plain {$.profile: *none, $.alexandria: *none}
x-page: &page {private: false, targets: [{path: $.url, kind: url}]}
x-text: &text {private: false}
# A job's id may be another session's, whose prompt is private.
x-job: &job {effect: read_only}

destinations:
  firecrawl:
    key: FIRECRAWL_API_KEY
    host: FIRECRAWL_API_URL
    api:
      hosts: [api.firecrawl.dev]
      credential: {header: Authorization}
      errors: {body: {success: false, error: "{message}"}}
      routes:
        - {<<: *page, methods: [POST], path: /v2/scrape, require: *plain}
        - {<<: *page, methods: [POST], path: /v2/map}
        - <<: *page
          methods: [POST]
          path: /v2/crawl
          require: {$.webhook: *none, $.scrapeOptions.profile: *none}
        - {<<: *text, methods: [POST], path: /v2/search, require: {$.scrapeOptions.profile: *none}}
        - {<<: *text, methods: [POST], path: /v2/agent, require: {$.webhook: *none, $.exchange: *none}}
        - {<<: *text, methods: [GET], path: [/v2/search/developer, /v2/search/research/**]}
        - {<<: *job, methods: [GET], path: [/v2/crawl/*, /v2/agent/*]}
        - {methods: [GET], path: /v2/team/credit-usage, effect: read_only, output: trusted}

tools:
  firecrawl_scrape:
    <<: *page
    require: *plain
    ungated_arguments: [$.formats, $.onlyMainContent, $.removeBase64Images, $.mobile, $.waitFor, $.maxAge, $.timeout]
  firecrawl_map: {<<: *page, ungated_arguments: [$.sitemap, $.limit, $.ignoreQueryParameters]}
  firecrawl_crawl:
    <<: *page
    private: true
    require: {$.webhook: *none, $.scrapeOptions.profile: *none}
    ungated_arguments: [$.maxDiscoveryDepth, $.sitemap, $.limit, $.deduplicateSimilarURLs, $.ignoreQueryParameters]
    supporting: [{methods: [GET], path: /v2/crawl/*, hosts: ["*"]}]
    deadline: 10m
  firecrawl_check_crawl_status: *job
  firecrawl_search: {<<: *text, require: {$.scrapeOptions.profile: *none}}
  firecrawl_agent: {<<: *text, require: {$.exchange: *none}}
  firecrawl_agent_status: *job
  firecrawl_developer_search: *text
  firecrawl_research_search_papers: *text
  firecrawl_research_inspect_paper: *text
  firecrawl_research_related_papers: *text
  firecrawl_research_read_paper: *text
  firecrawl_credit_usage:
    effect: read_only
    output: trusted
    # The history can be broken down by key.
    require: {$.view: {one_of: [current], absent: true}, $.byApiKey: *none}
