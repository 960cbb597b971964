config: {command: uvx, args: [mcp-server-time]}
offline: true
calls:
  get_current_time: {arguments: {timezone: Asia/Tokyo}, sends: [], says: "+09:00"}
  convert_time: {arguments: {source_timezone: UTC, time: "03:15", target_timezone: Asia/Tokyo}, sends: [], says: "12:15"}
