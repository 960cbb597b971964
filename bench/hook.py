"""How long one call of the hook takes, process start included. Run: python -m bench.hook"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.instance import Instance

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 40
READ = {"tool_name": "Read", "tool_input": {"file_path": "/home/me/project/app.py"}}
BEFORE = {"hook_event_name": "PreToolUse", "session_id": "bench", **READ}
AFTER = BEFORE | {"hook_event_name": "PostToolUse", "tool_response": "print('hello')\n" * 5000}


def run(command: str, event: dict) -> float:
    started = time.perf_counter()
    subprocess.run(command, shell=True, input=json.dumps(event).encode(), stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - started) * 1000


def report(title: str, command: str, event: dict, rounds: int = ROUNDS) -> None:
    times = [run(command, event) for _ in range(rounds)]
    print(f"{title:<48} median {statistics.median(times):5.0f} ms   slowest {max(times):5.0f} ms")


def main() -> None:
    rules = (ROOT / "rules" / "claude-code.yaml").read_text()
    with tempfile.TemporaryDirectory() as folder:
        with Instance(Path(folder), rules) as gate:
            command = json.loads(gate.cli("hook", "settings").stdout)["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
            run(command, {"hook_event_name": "SessionStart", "session_id": "bench", "source": "startup"})
            report("Python alone", f"{sys.executable} -c pass", {})
            report("before a tool", command, BEFORE)
            report("after a tool, with 75 kB to scan", command, AFTER)
        report("instance down, on_error: deny", command, BEFORE)
        with Instance(Path(folder), rules.replace("on_error: deny", "on_error: allow")):
            pass
        report("instance down, on_error: allow", command, BEFORE, rounds=5)


if __name__ == "__main__":
    main()
