"""Requests recorded from the providers' Python SDKs, each with a model-labelled verdict, through the real proxy."""

import base64
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.support.instance import assert_refused
from tests.support.providers import PLACEHOLDER, REAL, assert_real_credential, atoms, gate_for

CORPUS = [json.loads(line) for line in Path(__file__).with_name("requests.jsonl").read_text().splitlines()]
# What stands in the same object as a blind address, and goes with it: a role, a switch, a header_to.
COMPANIONS = {b"bcc", b"True", b"alice@corp.example"}


def expecting(verdict):
    cases = [case for case in CORPUS if case["expect"] == verdict]
    return pytest.mark.parametrize("case", cases, ids=[case["id"] for case in cases])


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with gate_for(tmp_path_factory.mktemp("gate"), shared_upstream) as running:
        yield running


def send(gate, case):
    body = base64.b64decode(case["body_b64"])
    with gate.client() as client:
        url = f"https://{case['host']}{case['path']}"
        return body, client.request(case["method"], url, headers=dict(case["headers"]), data=body)


def test_the_corpus_is_whole():
    assert len(CORPUS) == 74
    assert {case["expect"] for case in CORPUS} == {"allow", "strip", "deny"}


@expecting("allow")
def test_clean_sends_arrive_byte_for_byte(gate, upstream, case):
    body, response = send(gate, case)
    assert response.status_code == 200, response.text
    [received] = upstream.received
    assert_real_credential(received)
    if case["provider"] == "mandrill":  # Its key is in the body.
        assert received.json == json.loads(body) | {"key": REAL}
    else:
        assert received.body == body


@expecting("strip")
def test_blind_recipients_go_and_all_else_stays(gate, upstream, case):
    body, response = send(gate, case)
    assert response.status_code == 200, response.text
    [received] = upstream.received
    assert_real_credential(received)
    content_type = received.headers["Content-Type"]
    before = Counter(atoms(body.replace(PLACEHOLDER.encode(), REAL.encode()), content_type))
    after = Counter(atoms(received.body, content_type))
    blind = {atom for atom in before if any(address.encode() in atom for address in case["blind"])}
    assert blind and blind.isdisjoint(after)
    assert not after - before
    assert set(before - after) - blind <= COMPANIONS
    assert all(any(address.encode() in atom for atom in after) for address in case["visible"])


@expecting("deny")
def test_the_rest_are_refused(gate, upstream, case):
    _, response = send(gate, case)
    assert_refused(response, "recipient_not_allowed" if "outsider" in case["id"] else "hidden_recipients", upstream)
