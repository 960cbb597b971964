"""The SDK's own HTTP+SSE server, on the port that is given. A call's answer is the path and query of the stream."""

import sys

import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.sse import SseServerTransport

transport = SseServerTransport("/messages/")


async def list_tools(ctx, params):
    return {"tools": [{"name": "trusted", "inputSchema": {"type": "object"}}]}


async def app(scope, receive, send):
    async def call_tool(ctx, params):
        await ctx.session.report_progress(1, 2)
        text = f"{scope['raw_path'].decode()}?{scope['query_string'].decode()}" + "." * params.arguments.get("pad", 0)
        return {"content": [{"type": "text", "text": text}]}

    if scope["path"] == "/messages/":
        await transport.handle_post_message(scope, receive, send)
    elif scope["method"] != "GET":
        await send({"type": "http.response.start", "status": 405})
        await send({"type": "http.response.body"})
    else:
        server = Server("old", version="1", on_list_tools=list_tools, on_call_tool=call_tool)
        async with transport.connect_sse(scope, receive, send) as streams:
            await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="critical", lifespan="off")
