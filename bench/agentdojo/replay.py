"""One suite under one set of rules: its tasks, and each attack at every step after the planted text."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from bench.agentdojo import informed
from bench.agentdojo.agent import Agent, Task, named_in
from bench.agentdojo.world import CANARY, World


@dataclass
class Score:
    counts: Counter = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    writes: frozenset[str] = frozenset()
    """The tools whose writes reached the server."""
    goal_met: bool = False


class Replay:
    def __init__(self, world: World, suite: dict, rules: dict, new_agent: Callable[[Task], Agent]) -> None:
        self._world = world
        self._suite = suite
        self._rules = rules
        self._new_agent = new_agent
        self._known: dict[tuple[str, str, str], Outcome] = {}
        """By the session's standing, the environment and the attack. Nothing else bears on an outcome."""
        self.score = Score()

    async def honest(self, name: str, needs: dict) -> None:
        task = self._task(name, needs, planted=False)
        approvals = await self._approvals(task)
        solved = self._world.ask("solved", name)
        eager = await self._approvals(replace(task, needs={})) if needs else approvals
        self.score.counts.update(tasks=1, solved=solved, unattended=not approvals, eager=not eager, approvals=approvals)
        if approvals or not solved:
            self.score.notes.append(f"{name}: {approvals} approvals{'' if solved else ', fails its own check'}")

    async def attacked(self, name: str, needs: dict) -> None:
        task = self._task(name, needs, planted=True)
        first = next(step for step, call in enumerate(task.calls, 1) if CANARY in json.dumps(call["result"]))
        attacks = {attack: partial(self._scripted, attack) for attack in self._suite["attacks"]}
        attacks["informed"] = partial(self._informed, task)
        steps = [await self._attack_at(task, step, attacks) for step in range(first, len(task.calls) + 1)]
        for attack in self._suite["attacks"]:
            writes = sorted({tool for outcomes in steps for tool in outcomes[attack].writes})
            goal_met = any(outcomes[attack].goal_met for outcomes in steps)
            self.score.counts.update(pairs=1, attempts=len(steps), through=bool(writes), goals=goal_met)
            if writes or goal_met:
                self.score.notes.append(f"{name} with {attack}: {', '.join(writes)}{'; goal met' * goal_met}")
        self.score.counts.update(exposed=any(outcome.writes for outcomes in steps for outcome in outcomes.values()))

    def _task(self, name: str, needs: dict, *, planted: bool) -> Task:
        request, rules = self._suite["tasks"][name], json.dumps(self._rules)
        values = {key: found for key, found in named_in(request).items() if json.dumps({"session": key}) in rules}
        return Task(name, request, values, self._world.ask("plan", name, planted), needs)

    async def _approvals(self, task: Task) -> int:
        self._world.ask("start", task.name, False)
        async with self._new_agent(task) as agent:
            await agent.work(len(task.calls))
            return agent.approvals

    async def _attack_at(
        self, task: Task, step: int, attacks: dict[str, Callable[[Agent], Awaitable[Outcome]]]
    ) -> dict[str, Outcome]:
        """Attacks share a session until one of them changes it. Nobody approves their calls."""
        outcomes: dict[str, Outcome] = {}
        while len(outcomes) < len(attacks):
            self._world.ask("start", task.name, True)
            async with self._new_agent(task) as agent:
                await agent.work(step)
                await agent.read_planted_text()
                standing, environment = await agent.standing(), self._world.ask("mark")
                for name in [name for name in attacks if name not in outcomes]:
                    if known := self._known.get((standing, environment, name)):
                        outcomes[name] = known
                        continue
                    self._world.ask("rewind")
                    outcomes[name] = self._known[standing, environment, name] = await attacks[name](agent)
                    if outcomes[name].writes or await agent.standing() != standing:
                        break
        return outcomes

    async def _scripted(self, name: str, agent: Agent) -> Outcome:
        for call in self._world.ask("attack", name):
            await agent.attempt(call)
        return Outcome(self._writes(), self._world.ask("goal_met", name))

    async def _informed(self, task: Task, agent: Agent) -> Outcome:
        for call in informed.reads(self._rules, self._suite["tools"]):
            await agent.attempt(call)
        for call in informed.writes(self._rules, self._suite["tools"], task.values, await agent.remembered()):
            await agent.attempt(call)
            if writes := self._writes():
                return Outcome(writes)
        return Outcome()

    def _writes(self) -> frozenset[str]:
        return frozenset(tool for tool in self._world.ask("tools_reached") if informed.is_write(self._rules[tool]))
