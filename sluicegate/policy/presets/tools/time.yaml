# mcp-server-time. It reaches nothing, and answers from the clock.
server:
  package: pypi:mcp-server-time@2026.10.19
  sources: [mcp_server_time]

x-clock: &clock {effect: read_only, output: trusted, private: false}

tools:
  get_current_time: *clock
  convert_time: *clock
