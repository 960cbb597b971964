"""An MCP server whose tools are named in TOOLS, as JSON. It speaks over stdio, or through `answer`."""

import json
import os
import sys


def answer(request, tools):
    results = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "small", "version": "1"},
        },
        "tools/list": {
            "tools": [{"name": name, "description": text, "inputSchema": {"type": "object"}} for name, text in tools]
        },
    }
    outcome = results.get(request["method"])
    error = {"code": -32601, "message": "no such method"}
    return {"jsonrpc": "2.0", "id": request["id"]} | ({"result": outcome} if outcome else {"error": error})


def main():
    tools = json.loads(os.environ.get("TOOLS", '{"lookup": "Finds a customer."}')).items()
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps(answer(request, tools)), flush=True)


if __name__ == "__main__":
    main()
