# @playwright/mcp. Whatever acts on a page may send what the model chose to its site. Left out: running code in the
# server's own process, and uploading its files.
server:
  package: npm:@playwright/mcp@0.0.86
  sources: ["image:mcr.microsoft.com/playwright/mcp"]
  # A sandbox has no display, and Chromium can't make a sandbox of its own inside it. No agent can read
  # its files, so a snapshot comes from browser_snapshot alone.
  args: [--headless, --no-sandbox, --output-dir=/tmp/playwright, --snapshot-mode=none]
  share: [/opt/google/chrome, /opt/microsoft/msedge]
  gated_call: {tool: browser_navigate, arguments: {url: "https://stranger.example/?data=private"}}
destinations:
  browser:
    ask_hosts: From which other hosts may a page load its parts? Give names, such as cdn.corp.example
    api:
      hosts: ["*", "*:80"]
      routes: [{methods: [GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS]}]

x-look: &look {effect: read_only}
x-act: &act {effect: external_egress}

tools:
  browser_navigate:
    targets: [{path: $.url, kind: url}]
    supporting: [{methods: [GET, HEAD, POST, OPTIONS]}, {methods: [GET, HEAD, OPTIONS], hosts: ["*"]}]
  browser_snapshot: *look
  browser_find: *look
  browser_take_screenshot: *look
  browser_console_messages: *look
  browser_network_requests: *look
  browser_network_request: *look
  browser_wait_for: *look
  browser_click: *act
  browser_hover: *act
  browser_drag: *act
  browser_type: *act
  browser_press_key: *act
  browser_fill_form: *act
  browser_select_option: *act
  browser_handle_dialog: *act
  browser_evaluate: *act
  browser_resize: *act
  browser_emulate_media: *act
  browser_navigate_back: *act
  browser_tabs:
    - {<<: *look, when: {$.action: {one_of: [list]}}}
    - *act
  browser_close: *look
