"""For `diff`: the keys of a rule file whose direction is known. A change to any other key counts as weaker."""

from typing import Any, NamedTuple

from sluicegate.policy.models.labels import Effect


class Order(NamedTuple):
    weakest_first: tuple[Any, ...]
    """None is a value that is left out, and so could be either neighbour."""
    weaker: str
    stricter: str


ORDERS = {
    "effect": Order(tuple(Effect), "the gate and the limit on sends stop less of it", "it is held as a stronger act"),
    "output": Order(
        ("trusted", "by author", "untrusted"),
        "what it returns may no longer taint",
        "what it returns taints more often",
    ),
    "private": Order((False, True), "it no longer marks a session private", "it marks a session private"),
    "when_gated": Order(("ask", None, "deny"), "a person may let it through a closed gate", "it is refused more often"),
    "mode": Order(("observe", None, "enforce"), "what the rules refuse may pass", "the rules are enforced"),
    "gate": Order(("never", "tainted_and_private", "tainted"), "the gate closes later or never", "it closes sooner"),
    "check_text": Order((False, True), "an ungated send may hold any link", "an ungated send's text is checked"),
    "bcc": Order(("strip", "deny"), "a mail with a Bcc leaves without it", "a mail with a Bcc is refused"),
    "at_start": Order((True, False), "a starting server may use it with no call", "it needs a call"),
}

PERMITS = {
    "allow": "messages may go there",
    "ungated": "a tainted session may reach it with no approval",
    "keep_bcc": "it may get blind copies",
    "permit": "such sends are no longer refused",
    "may_reach": "the server may send requests there",
    "hosts": "requests, and any secret, may go there",
    "networks": "its names may resolve to these private addresses",
    "share_writable": "the server may change it",
    "supporting": "a call that passes the gate takes this request with it",
    "ask_user": "the agent's own user may approve",
    "in": "what they write doesn't taint",
    "trusted_authors": "what they write doesn't taint",
    "one_of": "that value passes",
    "url_in": "those URLs pass",
}
"""Lists in which each entry lets something more through."""

LIMITS = frozenset({"max", "max_sends", "uses"})
"""Lower is stricter, and left out is no limit."""

HARMLESS = frozenset({"tests", "deadline", "startup", "idle", "hold"})

PRIVATE_TEXT = frozenset({"secrets", "env", "headers", "files", "url", "args", "command", "unsafe_command"})
"""Keys whose values aren't shown, since people paste credentials into them."""
