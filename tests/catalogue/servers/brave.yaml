config:
  command: npx
  args: [-y, "@brave/brave-search-mcp-server", --transport, stdio]
  env: {BRAVE_API_KEY: made-up-brave-0123456789}
replies:
  GET */web/search:
    web: {results: [{url: "https://news.test/", title: Rain is due, description: Soon.}]}
    locations: {results: [{id: cafe, title: A cafe}]}
  GET */summarizer/search: {status: complete, summary: []}
calls:
  brave_web_search: {sends: [GET api.search.brave.com/res/v1/web/search], says: Rain is due}
  brave_local_search: {sends: [GET */web/search, GET */local/descriptions]}
  brave_place_search: {arguments: {query: cafe}}
