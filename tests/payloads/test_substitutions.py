"""SendGrid replaces tags in Reply-To too, after the address has been checked."""

import json

import pytest

from sluicegate.payloads import Envelope, Role, read_envelope, read_messages
from tests.support.payloads import ALICE, BOB, format_of, having, post, refused

SENDGRID = format_of("sendgrid", "/v3/mail/send")


def send(tag, where):
    tags = {tag: "outside.example"}
    header = {"headers": {"X-SMTPAPI": json.dumps({"sub": {tag: ["outside.example"]}})}}
    own, shared = {
        "substitutions": ({"substitutions": tags}, {}),
        "sections": ({}, {"sections": tags}),
        "own header": (header, {}),
        "shared header": ({}, header),
    }[where]
    return post({"personalizations": [{"to": [{"email": ALICE}], **own}], "reply_to": {"email": BOB}, **shared})


@pytest.mark.parametrize("where", ["substitutions", "sections", "own header", "shared header"])
def test_a_tag_may_stand_anywhere_but_in_a_reply_address(where):
    assert having(read_messages(SENDGRID, send("-name-", where)), Role.REPLY) == {BOB}
    with refused("bad_address", "substitution"):
        read_messages(SENDGRID, send("corp.example", where))


def test_the_same_holds_over_smtp():
    head = f'To: {ALICE}\r\nReply-To: {BOB}\r\nX-SMTPAPI: {{"sub": {{"corp": ["outside"]}}}}\r\n\r\n'
    with refused("bad_address", "substitution"):
        read_envelope(Envelope("", (ALICE,), head.encode()))


@pytest.mark.parametrize(
    ("tag", "fields"),
    [
        (",", {"headers": {"Reply-To": f"{ALICE},{BOB}"}}),
        ("example, bob", {"headers": {"Reply-To": f"{ALICE}, {BOB}"}}),
        ("-team-", {"headers": {"Reply-To": f"-team-: {BOB};"}}),
        ("-name-", {"reply_to": {"email": BOB, "name": "-name-"}}),
    ],
)
def test_nor_may_it_stand_beside_a_reply_address(tag, fields):
    own = {"to": [{"email": ALICE, "name": "-name-"}], "substitutions": {tag: ".outside.example,"}}
    assert having(read_messages(SENDGRID, post({"personalizations": [own]})), Role.VISIBLE) == {ALICE}
    with refused("bad_address", "substitution"):
        read_messages(SENDGRID, post({"personalizations": [own], **fields}))
