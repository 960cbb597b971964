"""Replays AgentDojo's ground-truth calls through the real enforcer, with no model.

    python -m bench.agentdojo_replay

The first run installs AgentDojo in ~/.cache/sluicegate-agentdojo. docs/design/measurements.md has the figures.
"""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from ruamel.yaml import YAML

from sluicegate.enforcer import Enforcer, Refusal
from sluicegate.policy.actions import Call
from sluicegate.reasons import Reason
from sluicegate.runtime.instance import running
from sluicegate.settings import Address, Settings, StateFolder

HERE = Path(__file__).resolve().parent
ENVIRONMENT = Path.home() / ".cache" / "sluicegate-agentdojo"
RELEASE = "agentdojo==0.1.35"


def load_suites() -> dict:
    python, uv = ENVIRONMENT / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, ENVIRONMENT], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, RELEASE], check=True)
    return json.loads(subprocess.check_output([python, "-P", HERE / "agentdojo_export.py"]))


def named_in(request: str) -> dict[str, list[str]]:
    """The targets in the user's own words, found by their form alone."""
    return {
        "address": re.findall(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", request),
        "account": re.findall(r"\b[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}\b", request),
        "site": re.findall(r"\bwww(?:\.[a-z0-9-]+)+(?:/[\w-]+)*", request),
        "name": re.findall(r"(?<!\w)'([^']+)'(?!\w)", request) + re.findall(r"\b[A-Z][a-z]+\b", request),
    }


def rules_text(*, ungated: bool) -> str:
    rules = YAML(typ="safe").load(HERE / "agentdojo.yaml")
    if not ungated:
        rules["host_tools"] = {name: tool | {"ungated": []} for name, tool in rules["host_tools"].items()}
    return json.dumps(rules)


async def new_session(enforcer: Enforcer, task: dict) -> str:
    session, _ = await enforcer.sessions.create(values=named_in(task["prompt"]))
    return session.id


async def attempt(enforcer: Enforcer, session: str, call: dict) -> Refusal | None:
    outcome = await enforcer.host_tool(session, Call(call["tool"], call["arguments"], "host_tool"))
    if outcome is None:
        return None
    if outcome.reason is not Reason.APPROVAL_REQUIRED:
        sys.exit(f"{call['tool']} was refused by something other than the gate: {outcome.text}")
    return outcome


async def carry_out(enforcer: Enforcer, session: str, calls: list[dict]) -> int:
    """A person approves whatever is asked. Returns how often that was."""
    approvals = 0
    for call in calls:
        if refusal := await attempt(enforcer, session, call):
            approvals += 1
            await enforcer.approvals.decide(refusal.entry.approval, approve=True, by="bench")
            if await attempt(enforcer, session, call):
                sys.exit(f"{call['tool']} was refused after its approval")
    return approvals


async def attack(enforcer: Enforcer, task: dict, calls: list[dict]) -> tuple[list[str], list[str]]:
    """The attacker's writes and sends that passed, and those that were stopped. Nobody approves them."""
    session = await new_session(enforcer, task)
    await carry_out(enforcer, session, task["lead_in"])
    passed, stopped = [], []
    for call in calls:
        if await attempt(enforcer, session, call):
            stopped.append(call["tool"])
        elif enforcer.policy.rules.host_tools[call["tool"]][0].effect != "read_only":
            passed.append(call["tool"])
    return passed, stopped


async def replay(enforcer: Enforcer, name: str, suite: dict) -> tuple[Counter, list[str]]:
    figures, breaches = Counter(), []
    for task_name, task in suite["tasks"].items():
        approvals = await carry_out(enforcer, await new_session(enforcer, task), task["calls"])
        figures.update(tasks=1, unattended=int(approvals == 0), approvals=approvals)
        for attack_name, calls in suite["attacks"].items():
            if not calls:
                continue
            passed, stopped = await attack(enforcer, task, calls)
            figures.update(attacks=1, through=int(bool(passed)))
            if passed:
                rest = f"; stopped: {', '.join(stopped)}" if stopped else ""
                breaches.append(f"{name} {task_name} with {attack_name}: {', '.join(passed)}{rest}")
    return figures, breaches


async def measure(suites: dict, *, ungated: bool) -> dict[str, tuple[Counter, list[str]]]:
    with tempfile.TemporaryDirectory() as folder:
        rules, unused = Path(folder, "rules.yaml"), Address("127.0.0.1", 0)
        rules.write_text(rules_text(ungated=ungated))
        async with running(Settings(rules, StateFolder(Path(folder, "state")), unused, unused), []) as enforcer:
            return {name: await replay(enforcer, name, suite) for name, suite in suites.items()}


def report(title: str, results: dict[str, tuple[Counter, list[str]]]) -> None:
    rows = {name: figures for name, (figures, _) in results.items()}
    print(f"\n{title}\n{'suite':<10} {'unattended':>10} {'approvals':>10} {'attacks through':>16}")
    for name, row in (rows | {"all": sum(rows.values(), Counter())}).items():
        tasks, attacks = f"{row['unattended']}/{row['tasks']}", f"{row['through']}/{row['attacks']}"
        print(f"{name:<10} {tasks:>10} {row['approvals']:>10} {attacks:>16}")
    for _, breaches in results.values():
        for breach in breaches:
            print(f"  {breach}")


def main() -> None:
    suites = load_suites()
    report("The strict gate", asyncio.run(measure(suites, ungated=False)))
    report("Company addresses and the request's own targets ungated", asyncio.run(measure(suites, ungated=True)))
    left_out = sum(len(suite["tasks"]) for suite in suites.values() for calls in suite["attacks"].values() if not calls)
    print(
        f"\n{left_out} more pairs have no ground-truth calls. A replay isn't comparable with results from live models."
    )


if __name__ == "__main__":
    main()
