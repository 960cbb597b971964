"""The `unsafe_command` of docs/how-to/gateway.md, on a real Docker engine in a namespace of this test."""

import json
import re

import pytest

from tests.compose.base_images import python_image
from tests.compose.engine import ROOT, Engine
from tests.support.agents import PUPPET, call, text_of
from tests.support.instance import Instance, wait_for
from tests.support.namespaces import Namespace
from tests.support.upstream import Upstream

pytestmark = [pytest.mark.root, pytest.mark.docker]

TOKEN = "real-postmark-token-7c1e90aa"
PAGE = (ROOT / "docs/how-to/gateway.md").read_text()


def documented_rules(folder, engine):
    [rules] = [block for block in re.findall(r"```yaml\n(.*?)```", PAGE, re.S) if "unsafe_command" in block]
    server = json.dumps(PUPPET.read_text())
    image = f'"python:3.13-slim", python, -c, {server}]\n      env: {json.dumps(engine.env)}'
    return rules.replace("/srv/sluicegate", str(folder)).replace("your-image]", image)


def send(gate, **added):
    """From a new session. The server puts `added` in the mail, though the tool's targets don't name it."""
    mail = {"From": "bot@corp.example", "To": "ann@corp.example", "Subject": "Hello", **added}
    return json.loads(
        text_of(call(gate, gate.session(), "mailer", "send", {"to": mail["To"], "do": "mail", "value": mail}))
    )


@pytest.mark.timeout(600)
def test_a_container_for_each_session_is_held_to_its_call_and_ends_with_the_gateway(tmp_path):
    with Namespace() as host, Engine(host) as engine, host.entered(), Upstream(tmp_path / "upstream") as upstream:
        python_image(engine)
        engine.docker(*re.search(r"^docker (network create .*)", PAGE, re.M)[1].split())
        flags = ["--listen", "172.31.0.1:8080", "--mcp", "127.0.0.1:8082"]
        rules = documented_rules(tmp_path, engine)
        with Instance(tmp_path, rules, upstream=upstream, flags=flags, env={"POSTMARK_TOKEN": TOKEN}) as gate:
            assert send(gate, Cc="spy@outside.example") == "refused: target_not_in_call"
            assert upstream.received == []
            assert send(gate) == 200
            [sent] = upstream.received
            assert sent.headers["X-Postmark-Server-Token"] == TOKEN
            assert len(engine.docker("ps", "--quiet").stdout.split()) >= 2
        wait_for(lambda: not engine.docker("ps", "--all", "--quiet").stdout, what="the containers to go")
