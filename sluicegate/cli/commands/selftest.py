"""`sluicegate selftest`."""

import asyncio
import tempfile
from dataclasses import asdict
from pathlib import Path

import click

from sluicegate import instance_file
from sluicegate.cli.client import Client
from sluicegate.cli.options import json_option, rules_option, state_option
from sluicegate.cli.output import print_json, print_line
from sluicegate.enforcer import LiveRules
from sluicegate.selftest.run import Result, self_test
from sluicegate.settings import StateFolder


@click.command("selftest")
@rules_option
@state_option
@json_option
@click.pass_context
def command(context: click.Context, rules: Path, state: Path, as_json: bool) -> None:
    """Prove with real traffic that the rules refuse what they should.

    A throwaway instance with made-up secrets sends the rules' tests, and probes of every server, to a local stand-in.
    With no --rules, it takes those of an instance on this machine. Exits with 1 if a check fails.
    """
    folder, in_force = StateFolder(state), None
    try:
        client = Client(state)
        in_force = client.get("/v1/status")["rules"]["digest"]
        if not client.elsewhere and context.get_parameter_source("rules") is click.core.ParameterSource.DEFAULT:
            rules = instance_file.find(state).rules
    except instance_file.NotRunning:
        click.echo(f"No instance runs with {state}, so this tests the files alone.", err=True)
    loaded = LiveRules(rules)
    results = []
    if in_force is not None:
        fault = None if in_force == loaded.policy.digest else "it has other rules in force; see `sluicegate status`"
        results.append(Result("the running instance has these rules", fault))
    results += asyncio.run(_run(loaded, folder))
    _print(results, as_json)
    context.exit(int(any(result.fault for result in results)))


async def _run(rules: LiveRules, state: StateFolder) -> list[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        return [result async for result in self_test(rules, state, Path(scratch))]


def _print(results: list[Result], as_json: bool) -> None:
    if as_json:
        print_json(list(map(asdict, results)))
        return
    for result in results:
        print_line(f"FAILED  {result.claim}: {result.fault}" if result.fault else f"ok      {result.claim}")
    print_line(f"{sum(not result.fault for result in results)} of {len(results)} checks held.")
