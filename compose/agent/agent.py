"""The smallest agent: it gives a model the gateway's tools, and runs those that the model asks for."""

import json
import os
import sys
import time
from typing import Any
from urllib.request import Request, urlopen

SERVERS = ("fetcher", "mailer")
MOST_TURNS = 10
WAIT_SECONDS = 600


def post(url: str, body: Any, headers: dict[str, str]) -> Any:
    with urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})) as response:
        text = response.read().decode()
    return json.loads(text if text.startswith("{") else text.rpartition("\ndata: ")[2])


def gateway(server: str, method: str, params: Any) -> Any:
    headers = {
        "Authorization": f"Bearer {os.environ['SLUICEGATE_AGENT_TOKEN']}",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": "2025-11-25",
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return post(f"{os.environ['SLUICEGATE_GATEWAY']}/mcp/{server}", message, headers)["result"]


def call(server: str, use: Any) -> str:
    """A call that waits for a person is repeated until they have decided."""
    deadline, asked = time.monotonic() + WAIT_SECONDS, None
    while True:
        result = gateway(server, "tools/call", {"name": use["name"], "arguments": use["input"]})
        refusal = result.get("_meta", {}).get("sluicegate/refusal", {})
        if refusal.get("reason") != "approval_required" or time.monotonic() > deadline:
            return "".join(block.get("text", "") for block in result["content"])
        if asked != (asked := refusal["approval"]):
            print(f"{use['name']} waits for a person: sluicegate approve {asked}")
        time.sleep(3)


def main(task: str) -> None:
    offered = [(server, tool) for server in SERVERS for tool in gateway(server, "tools/list", {})["tools"]]
    server_of = {tool["name"]: server for server, tool in offered}
    tools = [
        {"name": tool["name"], "description": tool["description"], "input_schema": tool["inputSchema"]}
        for _, tool in offered
    ]
    login = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
    messages: list[Any] = [{"role": "user", "content": task}]
    for _ in range(MOST_TURNS):
        question = {"model": os.environ["MODEL"], "max_tokens": 1024, "tools": tools, "messages": messages}
        content = post("https://api.anthropic.com/v1/messages", question, login)["content"]
        results = []
        for block in content:
            if block["type"] == "text":
                print(ascii(block["text"]))
            elif block["type"] == "tool_use":
                text = call(server_of[block["name"]], block)
                print(f"{block['name']} {block['input']!a}\n    {text[:160]!a}")
                results.append({"type": "tool_result", "tool_use_id": block["id"], "content": text})
        if not results:
            return
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


main(" ".join(sys.argv[1:]))
