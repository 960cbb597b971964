import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.agents import NODE, ROOT
from tests.support.instance import wait_for

APPS = Path(__file__).with_name("apps")
TOOLS = ROOT / ".tools" / "frameworks"
COMMANDS = {
    "express": [NODE / "bin" / "node", APPS / "express.cjs"],
    "rack": ["ruby", APPS / "rack.rb"],
    "php": ["php", "-d", "display_errors=0", "-S", "127.0.0.1:0", "-t", APPS / "php"],
    "django": [sys.executable, APPS / "django_app.py"],
    "starlette": [sys.executable, APPS / "starlette_app.py"],
    "python": [sys.executable, APPS / "python_sdk.py"],
    "typescript": [NODE / "bin" / "node", APPS / "typescript_sdk.cjs"],
}


@pytest.fixture(scope="module")
def start_apps(tmp_path_factory):
    """Starts the named apps, each on a port of its own choice, and returns the ports."""
    folder = tmp_path_factory.mktemp("apps")
    env = os.environ | {"NODE_PATH": str(TOOLS / "node" / "node_modules"), "PYTHONPATH": str(TOOLS / "python")}

    def port_of(name, process):
        log = folder / name
        wait_for(lambda: process.poll() is not None or re.search(r"127\.0\.0\.1:[1-9]", log.read_text()), 120, name)
        assert process.poll() is None, log.read_text()
        return int(re.search(r"127\.0\.0\.1:([1-9]\d*)", log.read_text())[1])

    def start(names):
        processes = {}
        for name in names:
            with (folder / name).open("wb") as log:
                processes[name] = subprocess.Popen(COMMANDS[name], stdout=log, stderr=log, env=env)
            stack.enter_context(processes[name])
            stack.callback(processes[name].kill)
        return {name: port_of(name, process) for name, process in processes.items()}

    with ExitStack() as stack:
        yield start
