config: {command: npx, args: [-y, "@modelcontextprotocol/server-sequential-thinking"]}
offline: true
calls:
  sequentialthinking: {sends: [], says: thoughtHistoryLength}
