config: {command: uvx, args: [mcp-server-fetch]}
replies:
  GET news.test/robots.txt: ""
  GET news.test/story: <html><body><h1>News</h1><p>Rain is due.</p></body></html>
calls:
  fetch: {sends: [GET news.test/robots.txt, GET news.test/story], says: Rain is due.}
