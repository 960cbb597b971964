"""What the gateway reads from an MCP server."""

import asyncio
import json

import httpx2

from fuzz.target import seeded
from sluicegate.gateway.transports.event_stream import EVENT_STREAM, EventStream
from sluicegate.gateway.transports.http_requests import HttpAnswer
from sluicegate.gateway.transports.lines import SocketLink
from sluicegate.gateway.transports.parsing import read_message

_LOOP = asyncio.new_event_loop()
_LINK = SocketLink("tcp://never-opened.example:1")


def _response(data, size):
    async def pieces():
        for start in range(0, len(data), size):
            yield data[start : start + size]

    request = httpx2.Request("GET", "https://a.example/")
    return httpx2.Response(200, headers={"content-type": EVENT_STREAM}, content=pieces(), request=request)


@seeded(["\0: hello\n\nid: 1\r\nretry: 5\r\ndata: {\r\ndata:}\r\n\r\n", "\3event: endpoint\rdata\rdata: /é\r\rx\n\n"])
def event_streams(data):
    """However it is cut into pieces, it holds the events that httpx finds. The first byte gives the pieces' size."""

    async def compare():
        size, stream = data[0] + 1, b"\n" + data[1:] + b"\n\n\n"
        ours = [
            (event[b"event"].decode(errors="replace"), event[b"data"].decode(errors="replace").split())
            async for event in EventStream(HttpAnswer(_response(stream, size), None), _LINK)
        ]
        theirs = [(event.event, event.data.split()) async for event in httpx2.EventSource(_response(stream, 4096))]
        assert [each for each in ours if each[1]] == [each for each in theirs if each[1]]

    if data:
        _LOOP.run_until_complete(compare())


@seeded(
    [
        r'{"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "\ud83d \ud83d\ude00"}]}}',
        '{"error":{"code":1,"message":"a\tb"},"jsonrpc":"2.0","id":2}',
        '\ufeff{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1e999}}',
    ]
)
def server_messages(data):
    """Any line is noise or a message, and a message can be written out again."""
    if message := _LOOP.run_until_complete(read_message(_LINK, data)):
        json.dumps(message.model_dump(), ensure_ascii=False).encode()


TARGETS = (event_streams, server_messages)
