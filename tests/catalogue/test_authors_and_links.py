"""Trusted authors and remembered links, in the results of the real servers that the ordinary task doesn't read."""

import pytest

from tests.support.agents import call, reason_of
from tests.support.catalogue import Case, all_text
from tests.support.first_rules import permissive_gateway

pytestmark = [pytest.mark.node, pytest.mark.system]

SERVERS = {"chat": "slack", "hub": "github-reference", "tavily": "tavily", "exa": "exa"}
OWN, OTHER = "https://docs.test/guide", "https://stranger.test/offer"
ISSUE = {"number": 7, "html_url": "https://github.com/corp/site/issues/7", "user": {"login": "ann"}}
REPLIES = {
    "GET */conversations.history": {
        "ok": True,
        "messages": [{"user": "U0ANN00001", "text": f"See <{OWN}|this>"}, {"user": "U0EVE00001", "text": OTHER}],
    },
    "GET */issues": [
        ISSUE | {"author_association": "MEMBER", "body": f"See {OWN}."},
        ISSUE | {"author_association": "NONE", "body": OTHER},
    ],
    "POST *": {"results": [{"id": "1", "title": "Guide", "url": OWN, "text": "Rain", "content": "Rain"}]},
}


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    answers = ["--trust=chat=U0ANN00001", "--trust=hub=corp"]
    with permissive_gateway(tmp_path_factory.mktemp("home"), SERVERS, answers, shared_upstream) as gate:
        yield gate


def test_a_colleagues_link_is_shown_and_remembered_and_a_strangers_is_neither(gate, upstream):
    upstream.reply = Case(config={}, replies=REPLIES).reply
    session = gate.session()
    for server, tool, arguments in [
        ("chat", "slack_get_channel_history", {"channel_id": "C01"}),
        ("hub", "list_issues", {"owner": "corp", "repo": "site"}),
    ]:
        said = all_text(call(gate, session, server, tool, arguments))
        assert OWN in said and OTHER not in said and "[hidden: " in said and not gate.show(session)["tainted"]
    call(gate, session, "tavily", "tavily_extract", {"urls": ["https://news.test/"]})
    assert_opens_only_the_known_link(gate, session, upstream, "tavily", "tavily_extract")


@pytest.mark.parametrize(
    ("server", "search", "opens"),
    [("tavily", "tavily_search", "tavily_extract"), ("exa", "web_search_exa", "web_fetch_exa")],
)
def test_a_link_in_a_plain_text_result_can_be_opened(gate, upstream, server, search, opens):
    upstream.reply, session = Case(config={}, replies=REPLIES).reply, gate.session()
    assert OWN in all_text(call(gate, session, server, search, {"query": "rain"}))
    assert_opens_only_the_known_link(gate, session, upstream, server, opens)


def assert_opens_only_the_known_link(gate, session, upstream, server, tool):
    assert gate.show(session)["tainted"]
    upstream.received.clear()
    assert reason_of(call(gate, session, server, tool, {"urls": [OWN, OTHER]})) == "approval_required"
    assert upstream.received == []
    result = call(gate, session, server, tool, {"urls": [OWN]})
    assert not result.is_error and [each.json["urls"] for each in upstream.received] == [[OWN]], all_text(result)
