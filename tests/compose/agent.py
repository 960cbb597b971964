"""The official MCP client, on the engine's host."""

import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


def call(host, session, server, tool, arguments):
    async def run():
        login = {"Authorization": f"Bearer {session['agent_token']}"}
        async with (
            httpx2.AsyncClient(headers=login, timeout=120, trust_env=False) as http,
            Client(streamable_http_client(f"http://127.0.0.1:8082/mcp/{server}", http_client=http)) as client,
        ):
            return (await client.call_tool(tool, arguments)).content[0].text

    with host.entered():
        return asyncio.run(run())
