"""What a gateway with no MCP sessions needs in order to ask a client of the older era.

Such a client says only once, in `initialize`, that it can be asked. That is noted in the id that it repeats. Its answer
comes in a request of its own, perhaps to another replica.
"""

import json
from contextlib import suppress
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from session_tagging import new_id
from sluicegate.enforcer import Enforcer
from sluicegate.gateway.auth import AgentRequest
from sluicegate.gateway.elicitation.forms import asked_of, choice_in, shows_forms
from sluicegate.gateway.fast_path.tool_calls import replaying
from sluicegate.store import StoreError

CLIENT_ID = "mcp-session-id"
SHOWS_FORMS = "_forms"
"""The end of such a client's id."""

_MAX_READ = 64 * 1024


async def pass_on(
    enforcer: Enforcer, sender: AgentRequest, inner: ASGIApp, scope: Scope, receive: Receive, send: Send
) -> None:
    """Takes an answer to a question. Every other request goes on to `inner`."""
    request, mark = Request(scope, receive), ""
    if enforcer.questions.elicits and 0 < int(request.headers.get("content-length", 0)) <= _MAX_READ:
        try:
            body = await request.body()
        except ClientDisconnect:
            return None
        receive = replaying(body, receive)
        match _parsed(body):
            case {"method": "initialize", "params": {"capabilities": capabilities}} if shows_forms(capabilities):
                mark = SHOWS_FORMS
            case {"id": str(token)} as answer if "method" not in answer:
                return await (await _take(enforcer, sender, token, answer.get("result")))(scope, receive, send)
    return await inner(scope, receive, send if CLIENT_ID in request.headers else _naming_the_client(send, mark))


async def _take(enforcer: Enforcer, sender: AgentRequest, token: str, result: Any) -> Response:
    try:
        await enforcer.questions.answer(token, asked_of(sender, None), choice_in(result))
    except StoreError:
        return Response(status_code=503)
    return Response(status_code=202)


def _parsed(body: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(body)
    return None


def _naming_the_client(send: Send, mark: str) -> Send:
    """The id that the client repeats. It opens nothing: it only tells whose request ids are whose."""

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] == 200:
            named = (CLIENT_ID.encode(), f"{new_id('m')}{mark}".encode())
            message = {**message, "headers": [*message["headers"], named]}
        await send(message)

    return sending
