"""Loads rules from text, and asks `decide` about them with no sockets."""

import json
import math
import textwrap
from dataclasses import replace
from pathlib import Path

from session_tagging import Candidates, Label, Session, Source
from sluicegate.policy.actions import Context
from sluicegate.policy.load.loading import build_policy
from sluicegate.policy.patterns.urls import parse_url

NOW = 1_800_000_000.0


def policy_of(text):
    return build_policy({"rules.yaml": textwrap.dedent(text).lstrip("\n").encode()}, Path())


def session(name="s", *, tainted=False, private=False, call=None, profile=None, expires=math.inf, **values):
    labels = [Label.TAINTED] * tainted + [Label.PRIVATE] * private
    sources = tuple(Source(label, "test", 0, call=call) for label in labels)
    values = {key: (each,) if isinstance(each, str) else tuple(each) for key, each in values.items()}
    return Session(name, "", 0, expires, values=values, profile=profile, sources=sources)


def context(server, *sessions, **fields):
    return Context(server, Candidates.of(sessions), fields.pop("now", NOW), **fields)


def request(method, url, body=None, **headers):
    fields = {name.replace("_", "-"): value for name, value in headers.items()}
    if body is not None and not isinstance(body, bytes):
        body, fields = json.dumps(body).encode(), {"Content-Type": "application/json", **fields}
    return replace(parse_url(url), method=method, headers=tuple(fields.items()), body=body or b"")


def outcome(decision):
    """The first reason of a refusal, or else the verdict."""
    return decision.findings[0].reason if decision.findings else decision.verdict
