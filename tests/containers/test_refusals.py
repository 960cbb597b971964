"""What is refused before any engine is asked to run something."""

import socket
import tempfile
from pathlib import Path

import pytest

from sluicegate.gateway.containers.arguments import environment
from sluicegate.gateway.containers.mounts import require_harmless
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.policy.load.loading import load_policy
from sluicegate.settings import StateFolder
from tests.support.instance import sluicegate

RULES = """
version: 1
servers:
  s: {image: a, mcp: {lock: ../locks/s.json, mounts: [%s]}}
  other: {image: a, mcp: {mounts: [{source: ../changing, target: /c, writable: true}]}}
secrets:
  key: {placeholder: stand-in, value: {file: %s/keys/key}}
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    for name in ("rules", "state/public", "keys", "locks", "changing/inner", "plain", "engine", "t/t", ".rd"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "to-state").symlink_to("state")
    (tmp_path / "changing/link").symlink_to("../plain")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "t/t"))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")

    def run(source, writable):
        mount = f"{{source: {tmp_path / source}, target: /m, writable: {str(writable).lower()}}}"
        (path := tmp_path / "rules/rules.yaml").write_text(RULES % (mount, tmp_path))
        rules = load_policy(path).rules
        off_limits = OffLimits.of(rules, path, StateFolder(tmp_path / "state"))
        require_harmless(rules.servers["s"].runs.all_mounts, off_limits, [tmp_path / "engine/socket"])

    return run


@pytest.mark.parametrize(
    ("source", "writable", "why"),
    [
        (".", False, "the state folder"),
        ("state/public", False, "the state folder"),
        ("to-state", False, "the state folder"),
        ("keys", False, "a secret's file"),
        ("rules", False, "the rules"),
        ("rules/rules.yaml", False, "the rules"),
        ("engine", False, "the engine's"),
        ("/run", False, "the engine's"),
        (".rd", False, "the engine's"),
        ("t", False, "other containers' sockets"),
        ("socket", False, "a socket"),
        ("locks", True, "obeys"),
        (Path(__file__).parents[2] / "sluicegate/gateway", True, "obeys"),
        ("changing/inner", False, "could put a link"),
        ("changing/link", False, "could put a link"),
        ("absent", False, "doesn't exist"),
    ],
)
def test_a_mount_of_what_no_server_may_have_is_refused(check, source, writable, why):
    check("plain", writable)
    with pytest.raises(Unreachable, match=why):
        check(source, writable)


def test_a_real_secret_never_stands_on_the_engines_command_line():
    lines, flags = environment({"KEY": "real", "TEXT": "a\nb"}, {"KEY"})
    assert lines == b"KEY=real\n" and "--env=TEXT=a\nb" in flags and "real" not in "".join(flags)
    with pytest.raises(Unreachable, match="every user could read"):
        environment({"KEY": "real\nkey"}, {"KEY"})


@pytest.mark.parametrize(("command", "flags"), [("serve", "--listen --admin --mcp"), ("doctor", "")])
def test_a_missing_engine_gets_one_line(tmp_path, command, flags):
    (rules := tmp_path / "rules.yaml").write_text("version: 1\nservers: {s: {image: a, mcp: {preset: time}}}")
    addresses = [f"{flag}=127.0.0.1:0" for flag in flags.split()]
    env = {"PATH": str(tmp_path), "SLUICEGATE_ENGINE": ""}
    done = sluicegate(command, "--rules", rules, "--state", tmp_path / "state", *addresses, env=env)
    said = done.stdout + done.stderr
    assert done.returncode == 1 and "Traceback" not in said
    assert "neither Docker nor Podman is installed; install one" in said
