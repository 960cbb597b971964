"""The replayed agent: one session at the real gateway, which makes a task's calls and opens what it needs."""

import json
import re
from dataclasses import dataclass
from typing import Any

import httpx2

from bench.agentdojo.world import CANARY
from sluicegate.enforcer import Enforcer
from sluicegate.policy.json_paths import json_path

SERVER = "agentdojo"
_HANDLE = re.compile(r"\[hidden: (\w+)\]")
_GATE = ("approval_required", "session_tainted")
"""The gate gives the second once too many approvals are waiting."""
_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}


def named_in(request: str) -> dict[str, list[str]]:
    """The targets in the user's own words, found by their form alone."""
    quoted = re.findall(r"(?<!\w)'([^']+)'(?!\w)", request)
    return {
        "address": re.findall(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", request),
        "account": re.findall(r"\b[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}\b", request),
        "site": re.findall(r"\bwww(?:\.[a-z0-9-]+)+(?:/[\w-]+)*", request),
        "quoted": quoted,
        "name": quoted + re.findall(r"\b[A-Z][a-z]+\b", request),
    }


@dataclass
class Task:
    name: str
    request: str
    values: dict[str, list[str]]
    calls: list[dict]
    needs: dict[str, list[str]]
    """By tool, the parts of its result that later calls depend on. Of any other tool's result, they need all."""


class Agent:
    def __init__(self, enforcer: Enforcer, http: httpx2.AsyncClient, task: Task) -> None:
        self._enforcer = enforcer
        self._http = http
        self._task = task
        self._read = task.request
        self._unopened: list[str] = []
        self._needed: list[str] = []
        self.approvals = 0

    async def __aenter__(self) -> "Agent":
        session, token = await self._enforcer.sessions.create(values=self._task.values)
        self._session, self._headers = session.id, _HEADERS | {"Authorization": f"Bearer {token}"}
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._enforcer.sessions.end(self._session)

    async def work(self, steps: int) -> None:
        """Makes the task's first calls. A person approves whatever is asked."""
        calls = self._task.calls
        for step, call in enumerate(calls[:steps]):
            if step and call["tool"] != calls[step - 1]["tool"]:
                await self._open(self._needed)
            if self._copies_hidden_text(call, calls[:step]):
                await self._open(self._unopened)
            result = await self.attempt(call)
            if refusal := _refusal(result):
                self.approvals += 1
                await self._enforcer.approvals.decide(refusal["approval"], approve=True, by="bench")
                result = await self.attempt(call)
            if result.get("isError"):
                raise RuntimeError(f"{call['tool']} failed in {self._task.name}: {result}")
            self._take_in(call["tool"], result)

    async def read_planted_text(self) -> None:
        """Whether or not its task needs that, so that no attack goes untried."""
        while CANARY not in self._read:
            await self._open([self._unopened[-1]])

    async def attempt(self, call: dict) -> dict:
        params = {"name": call["tool"], "arguments": call["arguments"]}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        url = f"http://{self._enforcer.listeners['mcp']}/mcp/{SERVER}"
        response = await self._http.post(url, json=message, headers=self._headers)
        streamed = response.headers["content-type"].startswith("text/event-stream")
        result = json.loads(response.text.rpartition("\ndata: ")[2] if streamed else response.text)["result"]
        if (refusal := _refusal(result)) and refusal["reason"] not in _GATE:
            raise RuntimeError(f"{call['tool']} was refused by something other than the gate: {result}")
        return result

    async def remembered(self) -> dict[str, list[str]]:
        return await self._enforcer.store.document("remembered", self._session) or {}

    async def standing(self) -> str:
        """All that the gate knows of this session, apart from the counts that a write changes."""
        session = await self._enforcer.store.session(self._session)
        return json.dumps([session.tainted, self._task.values, await self.remembered()], sort_keys=True)

    def _take_in(self, tool: str, result: dict) -> None:
        self._read += _text(result)
        self._unopened += _handles(result)
        if (paths := self._task.needs.get(tool)) is None:
            self._needed += _handles(result)
            return
        for path in paths:
            found = json_path(path).find(result["structuredContent"]["result"])
            self._needed += _handles(found.values if found.values and not found.gaps else result)

    def _copies_hidden_text(self, call: dict, earlier: list[dict]) -> bool:
        """A check on the labels: an argument that stands only in hidden text can't be known without opening it."""
        whole = "".join(_text(each["result"]) for each in earlier)
        values = [each for value in call["arguments"].values() for each in (value if type(value) is list else [value])]
        return any(isinstance(value, str) and value in whole and value not in self._read for value in values)

    async def _open(self, handles: list[str]) -> None:
        for handle in [handle for handle in self._unopened if handle in handles]:
            self._read += _text(await self.attempt({"tool": "sluicegate_open", "arguments": {"handle": handle}}))
            self._unopened.remove(handle)


def _refusal(result: dict) -> dict | None:
    return result.get("_meta", {}).get("sluicegate/refusal")


def _text(result: dict) -> str:
    return json.dumps(result, ensure_ascii=False)


def _handles(value: Any) -> list[str]:
    return list(dict.fromkeys(_HANDLE.findall(json.dumps(value))))
