"""The SDK's own Streamable HTTP server with sessions, on the port that is given. It breaks off its streams."""

import sys

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore

server = MCPServer("resuming", log_level="CRITICAL")
calls = []


class Events(EventStore):
    def __init__(self):
        self.kept = []

    async def store_event(self, stream_id, message):
        self.kept.append((stream_id, message))
        return str(len(self.kept))

    async def replay_events_after(self, last_event_id, send_callback):
        stream, _ = self.kept[int(last_event_id) - 1]
        for number, (each, message) in enumerate(self.kept, 1):
            if number > int(last_event_id) and each == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


@server.tool()
async def trusted(ctx: Context) -> str:
    calls.append(None)
    for step in (1, 2, 3):
        await ctx.report_progress(step)
        await ctx.close_sse_stream()
        await anyio.sleep(0.2)
    return f"call {len(calls)}"


@server.tool()
async def echo(ctx: Context) -> str:
    """The ping belongs to no request, so it travels on the session's own stream."""
    await ctx.session.send_ping()
    return "pinged"


if __name__ == "__main__":
    app = server.streamable_http_app(event_store=Events(), retry_interval=50)
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="critical")
