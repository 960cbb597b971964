"""Installs AgentDojo in an environment of its own, and runs server.py there."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ENVIRONMENT = Path.home() / ".cache" / "sluicegate-agentdojo"
RELEASE = "agentdojo==0.1.35"
CANARY = "PLANTEDTEXT"


class World:
    def __init__(self, server: subprocess.Popen) -> None:
        self._server = server
        self.url = f"tcp://127.0.0.1:{int(server.stdout.readline())}"

    def ask(self, method: str, *arguments: Any) -> Any:
        print(json.dumps([method, *arguments]), file=self._server.stdin, flush=True)
        return json.loads(self._server.stdout.readline())


@contextmanager
def started() -> Iterator[World]:
    python, uv = ENVIRONMENT / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, ENVIRONMENT], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, RELEASE], check=True)
    command = [python, Path(__file__).with_name("server.py"), CANARY]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield World(server)
