"""A question as MCP carries it, and its answer."""

import json
from typing import Any

from sluicegate.enforcer import Choice, Question
from sluicegate.gateway.auth import AgentRequest

METHOD = "elicitation/create"

_FIELD = "decision"
_CHOICES: dict[str, Choice] = {"Reject": "reject", "Approve once": "once", "Approve and grant": "grant"}


def shows_forms(capabilities: Any) -> bool:
    modes = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def form_of(question: Question) -> dict[str, Any]:
    """The field has no default, and its first choice refuses, so a host that fills forms by itself approves nothing."""
    choices = [label for label, choice in _CHOICES.items() if choice != "grant" or question.offers_grant]
    field = {"type": "string", "title": "Decision", "enum": choices}
    schema = {"type": "object", "properties": {_FIELD: field}, "required": [_FIELD]}
    return {"message": question.text, "requestedSchema": schema}


def choice_in(result: Any) -> Choice | None:
    """None if the form was dismissed, or isn't filled in."""
    match result:
        case {"action": "decline"}:
            return "reject"
        case {"action": "accept", "content": {"decision": str(label)}}:
            return _CHOICES.get(label)
    return None


def asked_of(sender: AgentRequest, about: Any) -> str:
    """What has to be the same for a question and its answer."""
    return json.dumps([sender.session and sender.session.id, sender.server, about], sort_keys=True)
