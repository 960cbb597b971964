"""Makes a tool call, and if it waits for a person, asks the host's user and makes it again."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from mcp.server.context import ServerRequestContext
from mcp_types import CLIENT_CAPABILITIES_META_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from sluicegate.enforcer import Enforcer, Question, Refusal
from sluicegate.gateway.auth import AgentRequest
from sluicegate.gateway.elicitation.forms import METHOD, asked_of, choice_in, form_of, shows_forms
from sluicegate.gateway.elicitation.older_era import CLIENT_ID, SHOWS_FORMS
from sluicegate.gateway.fast_path.responses import CallResponse
from sluicegate.gateway.fast_path.tool_calls import CALL_RESPONSE
from sluicegate.store import StoreError

_INPUT = "approval"


async def call_asking[T](
    enforcer: Enforcer,
    sender: AgentRequest,
    ctx: ServerRequestContext[Any, Any],
    call: Callable[[bool], Awaitable[T | Refusal]],
) -> T | Refusal | Question:
    """`call` is told whether to hold the call for the queue. A Question goes back to the host, as `input_required`."""
    assert ctx.request is not None
    params = ctx.params or {}
    if not enforcer.questions.elicits:
        return await call(True)
    if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
        if shows_forms((params.get("_meta") or {}).get(CLIENT_CAPABILITIES_META_KEY)):
            return await _in_rounds(enforcer, sender, params, call)
    elif ctx.request.headers.get(CLIENT_ID, "").endswith(SHOWS_FORMS) and CALL_RESPONSE in ctx.request.scope:
        return await _on_the_stream(enforcer, sender, ctx.request.scope[CALL_RESPONSE], call)
    return await call(True)


def input_required(question: Question) -> dict[str, Any]:
    requests = {_INPUT: {"method": METHOD, "params": {"mode": "form", **form_of(question)}}}
    return {"resultType": "input_required", "inputRequests": requests, "requestState": question.token}


async def _in_rounds[T](
    enforcer: Enforcer, sender: AgentRequest, params: Any, call: Callable[[bool], Awaitable[T | Refusal]]
) -> T | Refusal | Question:
    """The host repeats the call with the answer. It is judged afresh, and asked about only once."""
    asked = asked_of(sender, [params["name"], params.get("arguments") or {}])
    if (token := params.get("requestState")) is not None:
        with suppress(StoreError):
            await enforcer.questions.answer(token, asked, choice_in((params.get("inputResponses") or {}).get(_INPUT)))
        return await call(False)
    outcome = await call(False)
    with suppress(StoreError):
        if isinstance(outcome, Refusal) and (question := await enforcer.questions.ask(outcome, asked)):
            return question
    return outcome


async def _on_the_stream[T](
    enforcer: Enforcer, sender: AgentRequest, response: CallResponse, call: Callable[[bool], Awaitable[T | Refusal]]
) -> T | Refusal:
    outcome, questions = await call(False), enforcer.questions
    with suppress(StoreError):
        if isinstance(outcome, Refusal) and (question := await questions.ask(outcome, asked_of(sender, None))):
            try:
                await response.ask(question.token, METHOD, form_of(question))
                in_time = await questions.wait(question)
            finally:
                # An answer that comes after the host has given up on the call approves nothing.
                with anyio.CancelScope(shield=True):
                    await questions.withdraw(question)
            # This closes the dialog if the decision was taken in the queue. Otherwise the host ignores it.
            await response.notify("notifications/cancelled", {"requestId": question.token})
            if in_time:  # Even if the form was dismissed, since a grant may cover the call by now.
                return await call(False)
    return outcome
