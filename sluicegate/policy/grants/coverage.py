"""Which grant a call may be offered, and which one covers it. The rules in force bound a grant at each use."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from sluicegate.payloads.messages import Kind
from sluicegate.policy.actions import Action, Call, Context
from sluicegate.policy.grants.folders import is_in
from sluicegate.policy.grants.records import Grant, Scope
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.plan import Part, Plan
from sluicegate.policy.policy import Policy


def offer_for(policy: Policy, server: str | None, action: Action, plan: Plan) -> Scope | None:
    """The widest grant that the rules allow and that would cover this call."""
    if not isinstance(action, Call) or len(plan.parts) != 1:
        return None
    part = plan.parts[0]
    if not isinstance(tool := part.rule, Tool) or (rule := tool.grant) is None:
        return None
    targets, folder = () if rule.covers == "tool" else _plain_targets(part), None
    if rule.covers != "tool" and not targets:
        return None
    if rule.covers == "folder":
        fitting = [each for each in rule.folders if all(is_in(each, path, rule.excepted) for path in targets)]
        # A path that is left out may stand for the server's own folder.
        if not fitting or len(part.targets) < len(tool.targets) or any(t.kind is not Kind.TEXT for t in part.targets):
            return None
        folder = min(fitting, key=len)
    tools = _sharing(policy, server, rule.name) if rule.name else [action.name]
    shown = ", ".join(tools) + (" (this case only)" if tool.when and not rule.name else "")
    return Scope(_key(action, tool), shown, rule.covers, targets, folder, rule.uses, rule.expires)


def covering(policy: Policy, context: Context, action: Action, plan: Plan) -> Grant | None:
    if not context.grants or (offer := offer_for(policy, context.server, action, plan)) is None:
        return None
    return next((grant for grant in context.grants if _covers(grant, offer, context)), None)


def _covers(grant: Grant, offer: Scope, context: Context) -> bool:
    scope = grant.scope
    if (context.sessions.ids, context.server) != ((grant.session,), grant.server):
        return False
    if (scope.key, scope.covers) != (offer.key, offer.covers) or grant.state(context.now) != "live":
        return False
    if grant.used >= offer.uses or context.now >= grant.created + offer.seconds:
        return False
    if scope.folder:
        return all(path.startswith(f"{scope.folder}/") for path in offer.targets)
    return set(offer.targets) <= set(scope.targets)


def _plain_targets(part: Part) -> tuple[str, ...]:
    """All that the call reaches. Nothing, if it may reach more than it shows."""
    targets = [*part.targets, *(target for _, target in part.beside.recipients)]
    if not part.targets or part.beside.risks or any(target.doubtful for target in targets):
        return ()
    return tuple(dict.fromkeys(target.value for target in targets))


def _key(call: Call, tool: Tool) -> str:
    assert tool.grant is not None
    case = [call.name, tool.model_dump(include={"when", "effect", "targets"}, exclude_defaults=True)]
    text = json.dumps([call.kind, tool.grant.name or case], sort_keys=True, default=_steady)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _steady(value: Any) -> Any:
    """A set's order differs between processes."""
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)


def _sharing(policy: Policy, server: str | None, name: str) -> Sequence[str]:
    mcp = policy.rules.servers[server].mcp if server else None
    tools = [*mcp.tools.items(), *mcp.prompts.items()] if mcp else policy.rules.host_tools.items()
    return [tool for tool, cases in tools if any(case.grant and case.grant.name == name for case in cases)] or [name]
