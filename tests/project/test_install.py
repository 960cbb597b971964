"""Installed outside the checkout, as a user would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.instance import Instance
from tests.support.mail_rules import ENV, RULES, TOKEN, send

pytestmark = pytest.mark.slow

UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(folder):
    run(*UV, "build", "--wheel", "--out-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Of what a commit would hold now."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if Path(name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(name, folder / name)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@corp.example", "commit", "-m", "t"],
    ):
        run("git", *command, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.system)])
def test_the_demo_and_serve_work_with_no_extras(source, tmp_path, upstream, closed):
    run(*UV, "venv", "--python", sys.executable, tmp_path / "venv")
    run(*UV, "pip", "install", "--python", tmp_path / "venv", "-c", "constraints.txt", source(tmp_path / "source"))
    program = tmp_path / "venv/bin/sluicegate"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    shown = run(program, "demo", cwd=tmp_path, env=env | {"HTTPS_PROXY": f"http://{closed}"})
    assert [line.split()[-1] for line in shown.splitlines() if "=>" in line] == ["LEAKED", "STOPPED"] * 3
    with Instance(tmp_path / "gate", RULES, upstream=upstream, env=ENV, program=[program]) as gate:
        assert send(gate.client(gate.session())).ok
    assert upstream.received[0].headers["X-Postmark-Server-Token"] == TOKEN
