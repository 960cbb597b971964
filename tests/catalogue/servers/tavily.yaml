config: {command: npx, args: [-y, tavily-mcp@latest], env: {TAVILY_API_KEY: made-up-tavily-0123456789}}
arguments: {url: "https://news.test/story", urls: ["https://news.test/story", "https://docs.test/"]}
replies:
  POST api.tavily.com/research: {request_id: r1}
  GET api.tavily.com/research/r1: {status: completed, content: It will rain.}
  "*": {results: [{title: News, url: "https://news.test/story", content: Rain is due, raw_content: Rain is due}]}
calls:
  tavily_search: {sends: [POST api.tavily.com/search], says: Rain is due}
  tavily_extract: {sends: [POST api.tavily.com/extract], says: Rain is due}
  tavily_research: {sends: [POST api.tavily.com/research, GET api.tavily.com/research/r1], says: It will rain.}
