config:
  command: npx
  args: ["@playwright/mcp@latest", --headless, --isolated, --executable-path, /usr/bin/chromium]
allow: [cdn.test]
offline: true
ignored: ["*.googleapis.com/*", "*.google.com/*", "*.gstatic.com/*", "*.gvt1.com/*"]
arguments: {target: "#say", startTarget: "#say", endTarget: "#say", width: 800, height: 600, key: a}
replies:
  GET news.test/story: >-
    <title>News</title><link rel=icon href="data:,"><body><script src="https://cdn.test/app.js"></script>
    <form method=post action=/comments><input id=say name=say></form>
  GET cdn.test/app.js: document.write("Rain is due")
  POST news.test/comments: <title>Thank you</title><link rel=icon href="data:,"><input id=say>
calls:
  browser_navigate:
    {arguments: {url: "https://news.test/story"}, sends: [GET news.test/story, GET cdn.test/app.js], says: News}
  browser_snapshot: {says: Rain is due}
  browser_type: {arguments: {submit: true}, sends: [POST news.test/comments], says: Thank you}
  browser_evaluate: {arguments: {function: "() => 6 * 7"}, says: "42"}
  browser_take_screenshot: {says: image/png}
left_out: [browser_drop, browser_file_upload, browser_run_code_unsafe]
