"""Tools that answer with their arguments, as the official Python SDK read them."""

import json

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel


class Options(BaseModel):
    cc: list[str] = []
    webhook: str | None = None
    amount: int | None = 10


server = MCPServer("desk", log_level="INFO")


@server.tool()
def notify(to: str | list[str], options: Options | None = None) -> str:
    return json.dumps({"to": to, "options": (options or Options()).model_dump()})


@server.tool()
def refund(options: Options | None = None, labels: str | list[str] = "") -> str:
    return json.dumps({"labels": labels, "options": (options or Options()).model_dump()})


@server.tool()
def clean(force: bool = False, queue: int = 1, mode: str | list[str] = "list") -> str:
    return json.dumps({"force": force, "queue": queue, "mode": mode})


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=0)
