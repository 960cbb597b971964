config: {command: npx, args: [-y, chrome-devtools-mcp@latest, --executable-path, /usr/bin/chromium]}
allow: [cdn.test]
offline: true
ignored: ["*.googleapis.com/*", "*.google.com/*", "*.gstatic.com/*", "*.gvt1.com/*"]
arguments: {pageId: 1, url: "https://news.test/story", width: 800, height: 600, key: a}
replies:
  GET news.test/story: >-
    <title>News</title><link rel=icon href="data:,"><body><script src="https://cdn.test/app.js"></script>
    <form method=post action=/comments><input id=say name=say></form>
  GET cdn.test/app.js: document.write("Rain is due")
  POST news.test/comments: <title>Thank you</title><link rel=icon href="data:,">
calls:
  navigate_page:
    {arguments: {url: "https://news.test/story"}, sends: [GET news.test/story, GET cdn.test/app.js], says: news.test}
  take_snapshot: {says: Rain is due}
  take_screenshot: {says: image/png}
  evaluate_script: {arguments: {function: "() => { say.focus(); return 6 * 7 }"}, says: "42"}
  type_text: {arguments: {submitKey: Enter}, sends: [POST news.test/comments], says: ""}
  wait_for: {arguments: {text: [Thank you]}, says: Thank you}
  performance_start_trace: {arguments: {reload: false, autoStop: false}}
  performance_stop_trace: {}
  close_page: {arguments: {pageId: 99}}
left_out: [lighthouse_audit, screencast_start, screencast_stop, set_logpoints, take_heapsnapshot, upload_file]
