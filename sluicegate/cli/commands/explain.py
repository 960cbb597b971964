"""`sluicegate explain`."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from sluicegate.cli.options import json_option, state_option, store_option
from sluicegate.cli.output import print_json, print_line
from sluicegate.cli.reading import read_log
from sluicegate.display import timestamp, visible
from sluicegate.errors import OperatorError
from sluicegate.explain.account import HEADINGS, facts, headline
from sluicegate.explain.story import Cause, Story, tell
from sluicegate.store.records import Entry


@click.command("explain")
@click.argument("decision", type=str.strip)
@state_option
@store_option
@json_option
def command(decision: str, state: Path, store: str | None, as_json: bool) -> None:
    """Tell why a decision was made, and how to go on.

    DECISION is an id from `sluicegate log`, or from a refusal's X-Sluicegate-Decision header.
    """
    story = read_log(state, store, lambda opened: tell(opened, decision.lower(), time.time()))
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
    print_line(headline(story.entry))
    sections = {
        "facts": (f"{fact.name:12} {fact.value}" for fact in facts(story)),
        "findings": _failures(story.entry),
        "causes": _causes(story.causes),
        "caused": _causes(story.caused),
        "ways": _ways(story),
    }
    for name, lines in sections.items():
        if indented := [f"  {line}" for line in lines]:
            click.secho(f"\n{HEADINGS[name]}", bold=True)
            for line in indented:
                print_line(line)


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
