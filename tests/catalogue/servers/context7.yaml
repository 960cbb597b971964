config: {command: npx, args: [-y, "@upstash/context7-mcp", --api-key, made-up-context7-0123456789]}
# At its start it asks for further tools, which no route allows.
ignored: ["*/experimental-tools"]
replies:
  GET context7.com/api/v2/libs/search: {results: [{id: /corp/widgets, title: Widgets, description: Small parts}]}
  GET context7.com/api/v2/context: Call widget() first.
calls:
  resolve-library-id: {sends: [GET context7.com/api/v2/libs/search], says: /corp/widgets}
  query-docs: {arguments: {libraryId: /corp/widgets}, sends: [GET context7.com/api/v2/context], says: widget() first}
