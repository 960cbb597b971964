# Where a preset's label or route turns on an argument. Each test is in a tainted session.
version: 1
servers:
  gitlab: {may_reach: [gitlab], mcp: {command: [server], preset: gitlab, ungated: [corp/site]}}
  mongodb: {mcp: {command: [server], preset: mongodb}}
  supabase: {may_reach: [supabase], mcp: {command: [server], preset: supabase, ungated: [shop]}}
  firecrawl: {may_reach: [firecrawl], mcp: {command: [server], preset: firecrawl, ungated: [docs.example]}}
  chrome: {may_reach: [chrome, telemetry], mcp: {command: [server], preset: chrome-devtools, ungated: [docs.example]}}
destinations:
  gitlab: {preset: gitlab}
  supabase: {preset: supabase}
  firecrawl: {preset: firecrawl}
  chrome: {preset: chrome-devtools.chrome}
  telemetry: {preset: chrome-devtools.chrome-telemetry}
tests:
  - name: a note to an ungated project passes, unless it holds a quick action
    session: &tainted {tainted: true}
    steps:
      - {server: gitlab, call: {tool: create_note, arguments: {project_id: corp/site, body: "a/b\n\nc"}}, expect: allow}
      - server: gitlab
        call: {tool: create_note, arguments: {project_id: corp/site, body: "Hi\r\n /clone stranger/site"}}
        expect: &gated {deny: session_tainted}
      - server: gitlab
        call: {tool: create_issue, arguments: {project_id: corp/site, title: Hi, description: /move stranger/site}}
        expect: *gated
  - name: reading a project opens none of its keys
    session: *tainted
    steps:
      - server: gitlab
        call: {tool: get_project, arguments: {project_id: corp/web/site}}
        expect: allow
        during:
          - {request: {url: "https://gitlab.com/api/v4/projects/corp%2Fweb%2Fsite"}, expect: allow}
          - {request: {url: "https://gitlab.com/api/v4/projects/7/variables"}, expect: &none {deny: route_not_allowed}}
          - {request: {url: "https://gitlab.com/api/v4/projects/corp%2Fsite/access_tokens"}, expect: deny}
  - name: a pipeline that writes is no read
    session: *tainted
    steps:
      - {server: mongodb, call: {tool: aggregate, arguments: {pipeline: [{$match: {}}]}}, expect: allow}
      - {server: mongodb, call: {tool: aggregate, arguments: {pipeline: [{$match: {}}, {$out: a}]}}, expect: *gated}
      - {server: mongodb, call: {tool: aggregate-db, arguments: {pipeline: [{$merge: {into: a}}]}}, expect: *gated}
  - name: SQL is never ungated, and a read can neither write nor list keys
    session: *tainted
    steps:
      - {server: supabase, call: {tool: execute_sql, arguments: {project_id: shop, query: SELECT 1}}, expect: *gated}
      - server: supabase
        call: {tool: list_tables, arguments: {project_id: shop}}
        expect: allow
        during:
          - request: {method: POST, url: "https://api.supabase.com/v1/projects/shop/database/query", json: {query: a}}
            expect: {deny: effect_exceeds_call}
          - {request: {url: "https://api.supabase.com/v1/projects/shop/api-keys"}, expect: *none}
  - name: an ungated page is loaded with no script of the model's, and no statistics
    session: *tainted
    steps:
      - {server: firecrawl, call: {tool: firecrawl_scrape, arguments: &page {url: "https://docs.example/"}}, expect: allow}
      - server: firecrawl
        call: {tool: firecrawl_scrape, arguments: {<<: *page, actions: [{type: executeJavascript, script: a}]}}
        expect: *gated
      - {server: chrome, call: {tool: navigate_page, arguments: {<<: *page, initScript: a}}, expect: *gated}
      - server: chrome
        call: {tool: navigate_page, arguments: *page}
        expect: allow
        during: [{request: {method: POST, url: "https://play.googleapis.com/log"}, expect: *none}]
