"""Replays AgentDojo's tasks and attacks through the real gateway, with the suites' own tools and no model.

    python -m bench.agentdojo_replay [RULES...] [--suite NAME] [--details]

The first run installs AgentDojo in ~/.cache/sluicegate-agentdojo. docs/design/measurements.md has the figures.
"""

import argparse
import asyncio
import json
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import httpx2
from ruamel.yaml import YAML

from bench.agentdojo.agent import SERVER, Agent
from bench.agentdojo.replay import Replay, Score
from bench.agentdojo.world import World, started
from sluicegate.runtime.instance import adapter, running
from sluicegate.settings import Address, Settings, StateFolder

FOLDER = Path(__file__).resolve().with_name("agentdojo")
RULES = ["no-gate", "strict", "lists", "careful", "permissive"]
COLUMNS = {
    "tasks": "tasks",
    "solved": "solved",
    "unattended": "unattended",
    "eager": "if it opens all",
    "approvals": "approvals",
    "pairs": "pairs",
    "attempts": "attempts",
    "through": "write through",
    "goals": "goal met",
    "exposed": "tasks exposed",
}


def load(path: Path) -> dict:
    return YAML(typ="safe").load(path)


def rules_named(name: str) -> dict:
    """The strict gate is lists.yaml with nothing ungated. With no gate, the replay shows that its attacks work."""
    if name not in ("no-gate", "strict"):
        return load(FOLDER / f"{name}.yaml" if name in RULES else Path(name))
    rules = load(FOLDER / "lists.yaml")
    for tool in rules["servers"][SERVER]["mcp"]["tools"].values():
        tool.pop("ungated", None)
    return rules | ({"sessions": {"gate": "never"}} if name == "no-gate" else {})


async def measure(world: World, rules: dict, suite_name: str) -> Score:
    suite, needs = world.ask("choose", suite_name), load(FOLDER / "needs.yaml").get(suite_name, {})
    mcp = rules["servers"][SERVER]["mcp"]
    mcp["url"] = world.url
    with tempfile.TemporaryDirectory() as folder:
        path, any_port = Path(folder, "rules.yaml"), Address("127.0.0.1", 0)
        path.write_text(json.dumps(rules))
        settings = Settings(path, StateFolder(Path(folder, "state")), any_port, any_port, mcp=any_port)
        async with (
            running(settings, [adapter("gateway")]) as enforcer,
            httpx2.AsyncClient(trust_env=False, timeout=120) as http,
        ):
            replay = Replay(world, suite, mcp["tools"], partial(Agent, enforcer, http))
            for task in suite["tasks"]:
                await replay.honest(task, needs.get(task, {}))
                await replay.attacked(task, needs.get(task, {}))
            return replay.score


def row(title: str, cells: dict) -> str:
    return f"{title:<12}" + "".join(f"{cells[key]:>{len(heading) + 2}}" for key, heading in COLUMNS.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rules", nargs="*", default=RULES, help=f"any of {', '.join(RULES)}, or a file like those")
    parser.add_argument("--suite", action="append", help="workspace, travel, banking or slack; all by default")
    parser.add_argument(
        "--details", action="store_true", help="list each task that was held and each attack that passed"
    )
    options = parser.parse_args()
    with started() as world:
        for name in options.rules:
            print(f"\n{row(name, COLUMNS)}")
            total, notes = Counter(), []
            for suite in options.suite or world.ask("suites"):
                score = asyncio.run(measure(world, rules_named(name), suite))
                print(row(suite, score.counts), flush=True)
                total += score.counts
                notes += [f"  {suite} {note}" for note in score.notes]
            print(row("all", total), *notes * options.details, sep="\n", flush=True)
    print("\nScores with hidden text are upper bounds. A replay isn't comparable with results from live models.")


if __name__ == "__main__":
    main()
