"""A call to ungated targets passes a closed gate only with the arguments that its tool lists."""

import pytest

from sluicegate.policy.actions import Call
from sluicegate.policy.decide import decide
from sluicegate.policy.load.presets import tool_preset
from sluicegate.policy.load.problems import BadRules
from tests.support.rules import context, outcome, policy_of, session

POLICY = policy_of("""
    version: 1
    servers:
      resend: {mcp: {url: "https://resend.test/mcp", preset: resend, ungated: [corp.example]}}
      postmark: {mcp: {url: "https://postmark.test/mcp", preset: postmark, ungated: [corp.example]}}
    """)
MAIL = {"to": ["alice@corp.example"], "from": "bot@corp.example", "subject": "Hi"}
SENDS = [
    ("resend", "send-email", None),
    ("resend", "send-batch-emails", "emails"),
    ("postmark", "sendEmail", None),
    ("postmark", "sendBatch", "messages"),
]


def verdict(server, tool, batch, more, tainted=True):
    arguments = {batch: [MAIL, MAIL | more]} if batch else MAIL | more
    return outcome(decide(POLICY, context(server, session(tainted=tainted)), Call(tool, arguments)))


@pytest.mark.parametrize("send", SENDS)
@pytest.mark.parametrize("more", [{}, {"replyTo": "Bob <bob@corp.example>"}, {"headers": {}, "new": None, "list": []}])
def test_listed_and_empty_arguments_pass(send, more):
    assert verdict(*send, more) == "allow"


@pytest.mark.parametrize("send", SENDS)
@pytest.mark.parametrize(
    "more",
    [
        {"replyTo": ["bob@corp.example", "spy@outside.example"]},
        {"replyTo": "bob@corp.example <spy@outside.example>"},
        {"replyTo": {"email": "spy@outside.example"}},
        {"reply_to": "spy@outside.example"},
        {"headers": {"Disposition-Notification-To": "spy@outside.example"}},
        {"headers": {"List-Unsubscribe": "<https://outside.example/?data>"}},
        {"headers": '{"Bcc": "spy@outside.example"}'},
        {"attachments": [{"content": "SGk="}, {"url": "https://outside.example/?data"}]},
        {"next_release": False},
    ],
    ids=str,
)
def test_any_other_meets_the_gate(send, more):
    assert verdict(*send, more) == "session_tainted"
    assert verdict(*send, more, tainted=False) == "allow"


def test_an_attachment_and_a_thread_header_pass():
    more = {
        "attachments": [{"filename": "a.txt", "content": "SGk="}],
        "headers": {"In-Reply-To": "<1@outside.example>"},
    }
    assert verdict("resend", "send-email", None, more) == "allow"


def test_a_reply_address_alone_is_no_target():
    assert verdict("resend", "send-email", None, {"to": None, "replyTo": "bob@corp.example"}) == "session_tainted"


@pytest.mark.parametrize("name", ["fetch", "postmark", "resend", "slack"])
def test_a_preset_lists_them_wherever_it_has_targets(name):
    targeted = [case for cases in tool_preset(name).tools.values() for case in cases if case.targets]
    assert targeted and all(case.ungated_arguments is not None for case in targeted)


@pytest.mark.parametrize("rule", ["ungated_arguments: [$.text]", "targets: [$.to], ungated_arguments: [query.text]"])
def test_a_list_that_could_do_nothing_is_refused(rule):
    with pytest.raises(BadRules, match="ungated_arguments"):
        policy_of(f"version: 1\nhost_tools: {{Send: {{{rule}}}}}")
