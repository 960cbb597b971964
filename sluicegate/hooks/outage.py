"""What the hook does while the instance can't answer. The instance takes up its marks once it is back."""

import math
import shlex
import time
from pathlib import Path

from session_tagging import Candidates, Label, Session
from sluicegate.errors import OperatorError
from sluicegate.hooks.events import BEFORE, START, Event, is_at_gateway
from sluicegate.hooks.folder import STARTED, HookFolder, Published

_DOWN = "Sluicegate isn't running or can't answer, so this is refused"
_FIX = "Ask the operator to start it with `sluicegate serve`, then try again."


def stand_in(folder: HookFolder, published: Published, event: Event) -> str | None:
    """The refusal, if there is one."""
    if event.name == START:
        if event.fresh and folder.token.exists():
            folder.mark(event.conversation, STARTED)
        return None
    at_gateway = is_at_gateway(event.tool, published.servers)
    if event.name != BEFORE:
        if not at_gateway:
            _mark(folder, event, _judge(published, event)[0])
        return None
    if published.on_error != "allow" or at_gateway:
        return f"{_DOWN}. {_FIX}"
    if not _is_clean(folder, event.conversation):
        return f"{_DOWN} (session_tainted): this conversation has, or may have, read untrusted content. {_FIX}"
    labels, refusal = _judge(published, event)
    if refusal is None:
        _mark(folder, event, labels)
    return refusal


def _is_clean(folder: HookFolder, conversation: str) -> bool:
    return folder.marked(conversation, STARTED) is not None and folder.marked(conversation, Label.TAINTED) is None


def _mark(folder: HookFolder, event: Event, labels: list[Label]) -> None:
    for label in labels:
        folder.mark(event.conversation, label, f"{event.tool}, while Sluicegate couldn't answer")


def _judge(published: Published, event: Event) -> tuple[list[Label], str | None]:
    """What the rules say of the tool in a clean session. They are slow to import, so that waits until here."""
    from sluicegate.policy.actions import Call, Context
    from sluicegate.policy.decide import decide
    from sluicegate.policy.load.loading import load_policy

    try:
        policy = load_policy(Path(published.rules)) if published.rules else None
    except OperatorError:
        policy = None
    if policy is None:
        fix = f"Ask the operator to mend what `sluicegate check --rules {shlex.quote(published.rules)}` finds."
        return list(Label), f"{_DOWN}: its rules can't be loaded either. {fix}"
    now = time.time()
    context = Context(None, Candidates((Session("", "", now, math.inf),)), now)
    decision = decide(policy, context, Call(event.tool, event.arguments, "host_tool"))
    if not decision.findings or policy.observes(None):
        return decision.labels, None
    finding = decision.findings[0]
    return decision.labels, f"Sluicegate refused this ({finding.reason}). {finding.message} {finding.fix}"
