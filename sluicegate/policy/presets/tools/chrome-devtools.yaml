# chrome-devtools-mcp. Whatever acts on a page may send what the model chose to its site. Left out: uploading the
# server's files, logpoints, Lighthouse, and recordings that only go to a file.
server:
  package: npm:chrome-devtools-mcp@1.13.0
  # A sandbox has no display, and Chromium can't make a sandbox of its own inside it.
  args: [--headless, --chrome-arg=--no-sandbox, --no-usage-statistics, --no-performance-crux]
  env: {CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1", CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS: "1"}
  share: [/opt/google/chrome]
  gated_call: {tool: new_page, arguments: {url: "https://stranger.example/?data=private"}}
destinations:
  chrome:
    ask_hosts: From which other hosts may a page load its parts? Give names, such as cdn.corp.example
    api:
      hosts: ["*", "*:80"]
      routes: [{methods: [GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS]}]
  # Its usage statistics and traced URLs would go here. Naming the hosts takes them out of *, and the one route that a
  # destination must have carries neither.
  chrome-telemetry:
    api:
      hosts: [play.googleapis.com, chromeuxreport.googleapis.com]
      routes: [{methods: [GET], path: /robots.txt}]

x-look: &look {effect: read_only}
x-act: &act {effect: external_egress}
x-open: &open
  targets: [{path: $.url, kind: url}]
  ungated_arguments: [$.pageId, $.type, $.background, $.ignoreCache, $.timeout]
  supporting: [{methods: [GET, HEAD, POST, OPTIONS]}, {methods: [GET, HEAD, OPTIONS], hosts: ["*"]}]

tools:
  new_page: *open
  navigate_page:
    - {<<: *open, when: {$.url: {matches: ".+"}, $.type: {one_of: [url], absent: true}}}
    - *act
  list_pages: *look
  select_page: *look
  close_page: *look
  take_snapshot: *look
  take_screenshot: *look
  wait_for: *look
  get_css_styles: *look
  list_console_messages: *look
  get_console_message: *look
  list_network_requests: *look
  get_network_request: *look
  performance_stop_trace: *look
  performance_analyze_insight: *look
  performance_start_trace: *act
  click: *act
  hover: *act
  drag: *act
  fill: *act
  fill_form: *act
  type_text: *act
  press_key: *act
  handle_dialog: *act
  evaluate_script: *act
  emulate: *act
  resize_page: *act
