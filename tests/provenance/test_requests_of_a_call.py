"""What a server reads for a call whose result is read for its author, and when that taints all the same."""

import json
from threading import Event

import pytest

from tests.support.agents import PUPPET, PYTHON, call, gateway, text_of
from tests.support.instance import wait_for

pytestmark = pytest.mark.system

RULES = f"""
version: 1
sessions: {{check_text: true}}
servers:
  s:
    may_reach: [desk]
    mcp:
      command: [{PYTHON}, {PUPPET}]
      share: [{PUPPET}]
      tools:
        echo: {{effect: read_only, private: false, output: {{trusted_when: {{$.by: {{in: [ann]}}}}}}}}
        trusted: {{effect: read_only, output: trusted}}
        send: {{output: trusted, targets: [$.do], ungated: [evaluate]}}
destinations:
  desk: {{hosts: [desk.test], routes: [{{methods: [GET], effect: read_only}}]}}
"""
OPEN = "__import__('urllib.request').request.urlopen"


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with gateway(tmp_path_factory.mktemp("requests"), RULES, upstream=shared_upstream) as running:
        yield running


def reads(gate, session, tool, path, first="0"):
    value = f"({first}, __import__('json').load({OPEN}('https://desk.test/{path}')))[1]"
    return json.loads(text_of(call(gate, session, "s", tool, {"do": "evaluate", "value": value})))


@pytest.mark.parametrize(
    ("tool", "by", "taints"), [("echo", "ann", False), ("echo", "eve", True), ("trusted", "ann", True)]
)
def test_only_a_tool_that_names_the_author_speaks_for_an_untrusted_route(gate, upstream, tool, by, taints):
    upstream.reply, session = lambda _: (200, {}, {"by": by, "text": "Hello"}), gate.session()
    assert reads(gate, session, tool, "ticket") == {"by": by, "text": "Hello"}
    assert (gate.show(session)["tainted"], gate.show(session)["private"]) == (taints, True)


@pytest.mark.parametrize(("tool", "passes"), [("echo", True), ("trusted", False)])
def test_a_trusted_tool_vouches_for_no_link_that_an_untrusted_route_gave(gate, upstream, tool, passes):
    upstream.reply, session = lambda _: (200, {}, {"by": "ann", "text": "https://a.test/b"}), gate.session(tainted=True)
    reads(gate, session, tool, "ticket")
    said = text_of(call(gate, session, "s", "send", {"do": "evaluate", "value": "'https://a.test/b'"}))
    assert ("session_tainted" not in said, "https://a.test/b" in said) == (passes, passes)


def test_an_answer_that_comes_after_its_call_taints(gate, upstream):
    asked, call_is_over, session = Event(), Event(), gate.session()

    def reply(received):
        if received.target == "/slow":
            asked.set()
        (call_is_over if received.target == "/slow" else asked).wait(60)
        return 200, {}, {"by": "ann"}

    upstream.reply = reply
    aside = f"__import__('threading').Thread(target={OPEN}, args=['https://desk.test/slow']).start()"
    assert reads(gate, session, "echo", "ticket", aside) == {"by": "ann"} and not gate.show(session)["tainted"]
    call_is_over.set()
    wait_for(lambda: gate.show(session)["tainted"], what="the late answer to taint")
