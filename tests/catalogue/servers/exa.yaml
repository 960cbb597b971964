config:
  command: npx
  args: [-y, exa-mcp-server]
  env: {EXA_API_KEY: made-up-exa-0123456789, ENABLED_TOOLS: "web_search_exa,web_search_advanced_exa,web_fetch_exa"}
notes: [api.agnost.ai]
ignored: ["CONNECT api.agnost.ai:443", "POST https://api.agnost.ai/*"]
replies:
  POST api.exa.ai/*: {results: [{id: "1", title: News, url: "https://news.test/story", text: Rain is due}]}
calls:
  web_search_exa: {sends: [POST api.exa.ai/search], says: Rain is due}
  web_fetch_exa: {arguments: {urls: ["https://news.test/story"]}, sends: [POST api.exa.ai/contents], says: Rain is due}
