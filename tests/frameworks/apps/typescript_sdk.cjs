// Tools that answer with their arguments, as the official TypeScript SDK read them.
const { createServer } = require("node:http");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = require("zod");

const texts = z.union([z.string(), z.array(z.string())]);
const options = z
  .object({
    cc: z.array(z.string()).default([]),
    webhook: z.string().nullish(),
    amount: z.coerce.number().nullable().default(10),
  })
  .nullish();
const tools = {
  notify: { to: texts, options },
  refund: { options, labels: texts.default("") },
  clean: { force: z.coerce.boolean().default(false), queue: z.coerce.number().default(1), mode: texts.default("list") },
};

const listener = createServer(async (request, response) => {
  const server = new McpServer({ name: "desk", version: "1" });
  for (const [name, inputSchema] of Object.entries(tools)) {
    server.registerTool(name, { inputSchema }, (read) => ({ content: [{ type: "text", text: JSON.stringify(read) }] }));
  }
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined, enableJsonResponse: true });
  await server.connect(transport);
  await transport.handleRequest(request, response);
});
listener.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${listener.address().port}`));
