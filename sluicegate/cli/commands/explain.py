"""`sluicegate explain`."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from sluicegate.cli.options import json_option, state_option, store_option
from sluicegate.cli.output import print_json, print_line
from sluicegate.cli.reading import read_store
from sluicegate.display import timestamp, visible
from sluicegate.errors import OperatorError
from sluicegate.explain.story import Cause, Story, tell
from sluicegate.store.records import Entry, Verdict

_OUTCOMES = {
    Verdict.ALLOW: "allowed",
    Verdict.STRIP: "sent without its blind recipients",
    Verdict.ASK: "held for a person to approve",
    Verdict.DENY: "refused",
    Verdict.NOTE: "noted",
}
_GATES = {
    "open": "open",
    "ungated": "closed, but every target is ungated or was remembered",
    "approved": "closed, but a person approved this action",
    "granted": "closed, but a person had granted calls like this one",
    "prompted": "closed, so the host was told to run it only if its user agreed",
    "call": "closed, but its tool call had passed for the same targets",
    "start": "not met, since its route is at_start and its process had had no call",
}
_ROLES = {"visible": "To", "blind": "Blind copy", "reply": "Replies to", "argument": "Target", "risk": "Also has"}


@click.command("explain")
@click.argument("decision", type=str.strip)
@state_option
@store_option
@json_option
def command(decision: str, state: Path, store: str | None, as_json: bool) -> None:
    """Tell why a decision was made, and how to go on.

    DECISION is an id from `sluicegate log`, or from a refusal's X-Sluicegate-Decision header.
    """
    story = read_store(state, store, lambda opened: tell(opened, decision.lower(), time.time()))
    if story is None:
        raise OperatorError(
            f"The log has no decision {visible(decision)}. `sluicegate log` lists them. "
            "A refusal that was made while the store was down is only in the instance's output."
        )
    if as_json:
        print_json(story.as_json())
    else:
        _print(story)


def _print(story: Story) -> None:
    print_line(_headline(story.entry))
    for title, lines in (
        ("What happened", _facts(story)),
        ("Checks that failed", _failures(story.entry)),
        ("What had labelled the session", _causes(story.causes)),
        ("What its result did to the session", _causes(story.caused)),
        ("Ways forward, narrowest first", _ways(story)),
    ):
        if indented := [f"  {line}" for line in lines]:
            click.secho(f"\n{title}", bold=True)
            for line in indented:
                print_line(line)


def _headline(entry: Entry) -> str:
    what, when = _OUTCOMES[entry.verdict], timestamp(entry.at)
    if entry.observed and entry.verdict is not Verdict.ALLOW:
        return f"{entry.id} passed as it was at {when}, in observe mode. It would have been {what}."
    return f"{entry.id} was {what} at {when}."


def _facts(story: Story) -> Iterator[str]:
    entry, approval, failure = story.entry, story.approval, story.failure
    sessions = ", ".join(entry.sessions)
    labels = " and ".join(["tainted"] * entry.tainted + ["private"] * entry.private)
    decided = f", decided by {approval.decided_by}" if approval and approval.decided_by else ""
    facts = [
        ("Event" if entry.verdict is Verdict.NOTE else "Action", entry.action),
        *((_ROLES.get(role, role), value) for role, _, value in entry.targets),
        ("Server", entry.server),
        ("From", entry.client),
        ("Destination", entry.destination),
        ("Effect", entry.effect),
        ("Rule", entry.rule),
        ("Session", sessions and (f"{sessions} ({labels})" if labels else sessions)),
        ("Tool call", entry.call),
        ("Gate", entry.gate and _GATES.get(entry.gate, entry.gate)),
        ("Approval", f"{approval.id} ({approval.state}{decided})" if approval else entry.approval),
        ("Grant", entry.grant and f"{entry.grant}, given by {entry.approved_by}"),
        ("Rules", entry.policy),
        ("Allowed as", entry.follows),
        ("Then failed", failure and f"{failure.id} ({failure.reason}): {failure.findings[0].message}"),
    ]
    return (f"{name:12} {value}" for name, value in facts if value)


def _failures(entry: Entry) -> Iterator[str]:
    for finding in entry.findings:
        yield f"{finding.reason}: {finding.message}"
        if finding.detail:
            yield f"  At fault: {finding.detail}"
        if finding.rule:
            yield f"  Rule: {finding.rule}"


def _causes(causes: Sequence[Cause]) -> Iterator[str]:
    for session, source in causes:
        decision = f" ({source.decision})" if source.decision else ""
        yield f"{timestamp(source.at)}  {session}  {source.label:7}  {source.what}{decision}"


def _ways(story: Story) -> Iterator[str]:
    for reason, steps in story.ways:
        if len(story.ways) > 1:
            yield f"For {reason}:"
        for step in steps:
            yield f"- {step.text}"
            if step.command:
                yield f"    {step.command}"
            if step.key:
                yield f"    under {'.'.join(step.key)}, add {step.add}"
