"""What stops `serve` from starting is told in one line that says what to do."""

import os
import re
import socket
import subprocess

import pytest

from tests.support.instance import SLUICEGATE
from tests.support.namespaces import Namespace

pytestmark = pytest.mark.root

RULES = """
version: 1
servers:
  mailer: {addresses: [127.0.0.1], may_reach: [postmark]}
destinations:
  postmark: {preset: postmark, secret: postmark, recipients: {allow: [corp.example]}}
secrets:
  postmark: {placeholder: postmark-placeholder, value: {file: token}}
"""
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


@pytest.fixture
def network():
    with Namespace() as namespace:
        yield namespace


@pytest.fixture
def failed_start(tmp_path, network):
    (tmp_path / "rules.yaml").write_text(RULES)
    (tmp_path / "token").write_text("real-postmark-token-0b5e\n")

    def start(*flags):
        command = [*POWERLESS, *SLUICEGATE, "serve", "--rules=rules.yaml", "--state=state", *flags]
        done = network.run(*command, cwd=tmp_path, stdin=subprocess.DEVNULL)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
        return done.stderr

    return start


def test_a_missing_secret(tmp_path, failed_start):
    (tmp_path / "token").unlink()
    assert re.match(r"rules.yaml:8: the secret postmark can't be read: .*token.*; put its value there", failed_start())


@pytest.mark.parametrize(("flag", "kind"), [("--web", socket.SOCK_STREAM), ("--dns", socket.SOCK_DGRAM)])
def test_a_taken_port(network, failed_start, flag, kind):
    with network.entered(), socket.socket(type=kind) as other:
        other.bind(("127.0.0.1", 9000))
        line = failed_start(flag, "127.0.0.1:9000")
    assert re.match(rf"{flag} can't listen on 127.0.0.1:9000 .*; stop what uses that port", line)


def test_two_flags_with_one_port(failed_start):
    assert failed_start("--mcp", "127.0.0.1:8081").startswith("--mcp can't listen on 127.0.0.1:8081")


def test_a_missing_capability(failed_start):
    assert re.match(r"--dns can't listen on 127.0.0.1:53 .*CAP_NET_BIND_SERVICE", failed_start("--dns", "127.0.0.1:53"))


@pytest.mark.parametrize("foreign", ["state", "state/ca"])
def test_a_state_folder_that_another_user_made(tmp_path, failed_start, foreign):
    (tmp_path / foreign).mkdir(mode=0o700, parents=True)
    os.chown(tmp_path / foreign, 1000, 1000)
    assert re.match(r"The state folder \S+/state can't be written \(Permission denied\); make it a", failed_start())
