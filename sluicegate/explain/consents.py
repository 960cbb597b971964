"""The ways in which a person may lift the gate for a tool, beside an approval in the queue."""

from collections.abc import Iterator

from sluicegate.display import exact_span
from sluicegate.policy.models.labels import Labelled
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.tools import Tool


def consents(rules: Rules, kind: str, rule: Labelled) -> Iterator[str]:
    if isinstance(rule, Tool) and (grant := rule.grant):
        reach = {"tool": "with any arguments", "targets": "to the same targets"}.get(grant.covers)
        covered = reach or f"in {', '.join(grant.folders)}"
        yield f"a grant covers {grant.uses} calls in {exact_span(grant.expires)}, {covered}"
    if {"tool": "elicitation", "host_tool": "hook"}.get(kind) in rules.approvals.ask_user:
        yield "the agent's own user may approve"
