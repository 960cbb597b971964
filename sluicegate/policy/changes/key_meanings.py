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
    "websocket": Order((True, False), "it may carry a WebSocket, whose messages no rule reads", "it carries none"),
    "at_start": Order((True, False), "a starting server may use it with no call", "it needs a call"),
    "log_input": Order((True, False), "readers of the log see the query or arguments", "the log leaves them out"),
    "on_error": Order(("allow", "deny"), "tools may run unjudged while the instance is down", "they are refused"),
    "tainted": Order((False, True), "its sessions start clean", "its sessions start tainted"),
    "writes": Order((True, False), "its sessions may write and send", "its sessions only read"),
    "trusted_only": Order((False, True), "a stranger may choose what is remembered", "only trusted authors do"),
    "absent": Order((True, False), "it passes when it is left out", "it has to be there"),
    "covers": Order(("tool", "folder", "targets"), "one approval covers more calls", "it covers fewer"),
    "calls": Order(("concurrent", "turns"), "a request may belong to any open call", "each belongs to one call"),
    "agent": Order((True, False), "it may reach the gateway", "it reaches only its destinations"),
    **dict.fromkeys(
        ("otherwise", "strangers"),
        Order(("hide", "taint"), "a stranger's text is hidden, and the session stays clean", "it taints"),
    ),
    "private_reads": Order((True, False), "its sessions may read private data", "they read nothing private"),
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
    "share": "the server may read it",
    "folders": "a grant may cover it",
    "remember": "what is remembered under that name may pass the gate",
    "public_repos": "reading it no longer marks a session private",
    "trusted_repos": "its files no longer taint",
    "tools": "the profile's sessions may call it",
    "destinations": "the profile's sessions may reach it",
}
"""Lists in which each entry lets something more through."""

NAMES_THAT_PERMIT = frozenset({"show", "around", "remember", "profiles", "handoffs", "actions", "replies"})
"""Mappings of which the same holds."""

BY_PATTERN = frozenset({"tools", "prompts", "host_tools"})
"""Mappings whose names may be patterns."""

LIMITS = frozenset(
    (
        *("max", "max_sends", "uses", "expires", "requests", "taint_after", "max_pending", "memory", "cpus", "pids"),
        *("max_processes", "longest_call", "ttl"),
    )
)
"""Lower is stricter, and left out is no limit."""

FLOORS = frozenset({"min", "per", "retention"})
"""Higher is stricter."""

OPTIONAL = {
    "scanner": (True, "trusted text is no longer scanned"),
    "rate_limit": (True, "the server may send at any rate"),
    "grant": (False, "one approval may cover many calls"),
}
"""Whether it is a guard, and what follows in the weaker direction."""

RISKS = {
    **dict.fromkeys(("image", "package", "command", "entrypoint", "args"), "other code may run"),
    **dict.fromkeys(("url", "token_url", "issuer", "host", "port"), "data, and any secret, may go elsewhere"),
    **dict.fromkeys(("credential", "header", "query", "refuse", "ignore"), "other keys or fields may pass"),
    **dict.fromkeys(("matches", "without", "fits", "pattern", "one_of", "url_in"), "other values may pass"),
    **dict.fromkeys(("items", "in", "by", "authenticated_by"), "a stranger's text may count as trusted"),
    **dict.fromkeys(("argument", "result", "links_in"), "other values may be remembered, and pass the gate"),
    **dict.fromkeys(("upstream_proxy", "except"), "traffic may leave by another way"),
    "unsafe_command": "it may run with no sandbox",
    "addresses": "other clients may count as this server",
    "mounts": "the container may read or change other files",
    "user": "the container may run with more rights",
    "lock": "other descriptions of its tools may be accepted",
    "secret": "another key may be sent",
    "scopes": "a token may allow more",
    "targets": "a recipient may go unchecked",
    "message": "a recipient may go unchecked",
    "ungated_arguments": "an ungated call may carry more",
    "ignore_path_case": "a request may fit another route",
    "webhook": "approvals may be announced elsewhere, or not at all",
}
"""Keys that can't be compared, and what a change of each may mean."""

_TIME = {"d": 86400, "h": 3600, "m": 60, "s": 1}
UNITS = dict.fromkeys(("expires", "retention", "per", "deadline", "longest_call", "startup", "idle", "hold"), _TIME)
UNITS["memory"] = {"GB": 1 << 30, "MB": 1 << 20}
"""Those in which a key's number is shown, largest first."""

HARMLESS = frozenset({"deadline", "startup", "idle", "hold", "timeout"})

UNORDERED = frozenset(
    (
        *("addresses", "scopes", "targets", "ungated_arguments", "supporting", "mounts", "one_of", "url_in", "hosts"),
        *("path", "header", "query", "body", "prefix", "basic_user", "except", "also_answer", "list_domains", "by"),
    )
)
"""Lists whose order means nothing."""

CASELESS = frozenset({"hosts", "header", "list_domains"})
"""Those of them in whose entries letter case means nothing either."""

PRIVATE_TEXT = frozenset(
    {"secrets", "env", "headers", "files", "url", "args", "entrypoint", "command", "unsafe_command"}
)
"""Keys whose values aren't shown, since people paste credentials into them."""
