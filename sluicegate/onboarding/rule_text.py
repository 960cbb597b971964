"""Writes drafts out as a commented rule file. What a server says of itself only ever lands in a comment or a string."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sluicegate.display import visible
from sluicegate.onboarding.approval_choices import Choice
from sluicegate.onboarding.destinations import DraftDestination, holds_real, words_of
from sluicegate.onboarding.drafts import Draft
from sluicegate.onboarding.keys import Key, unused
from sluicegate.onboarding.shares import portable
from sluicegate.onboarding.tool_hints import hinted_effect, read_patterns
from sluicegate.policy.load.presets import tool_preset
from sluicegate.policy.patterns.names import fits_any

_WIDTH = 120
_STRICTEST = "{effect: external_egress, output: untrusted, private: true}"
_PLAIN = re.compile(r"(?!(true|false|null|yes|no|on|off)$)(-{0,2}[A-Za-z]|/)[\w./@-]*", re.ASCII | re.I)
_PASSWORD = re.compile(r"pass(word|wd)?$|pwd?$", re.I)
_TOOL_NAME = re.compile(r"\w([\w ./:-]{0,126}\w)?")

_HEAD = """\
# First rules, from `sluicegate init`. What no rule allows doesn't leave. After an edit, run `sluicegate check`.
#
# Each tool has three labels. Where no preset fits they are the strictest, so relax those that you can vouch for:
#   effect:  read_only, internal_write or external_egress   Can an outsider see that it happened?
#   output:  trusted or untrusted                           Could a stranger have written what comes back?
#   private: false or true                                  Would you mind if that were published?
version: 1
mode: enforce # with observe, what would be refused is only recorded

sessions:
  gate: tainted # once a session has read untrusted text, its writes and sends are stopped
  when_gated: ask # and a person may let each one through; with deny, have the tests below expect deny"""


def rule_text(drafts: Sequence[Draft], folder: Path, choice: Choice | None = None) -> str:
    """`folder` is where the rules will be."""
    sections = rule_sections(drafts, folder).items()
    head = "\n".join([_HEAD, *(_choice(choice) if choice else ())])
    return "\n\n".join([head, *("\n".join(_section(*each)) for each in sections if each[1])]) + "\n"


def _choice(choice: Choice) -> Iterator[str]:
    if choice.ungates_recipients:
        yield "  check_text: true # an ungated message with an unknown link, address or long number meets the gate"
    yield ""
    yield from _comment(f"These are the {choice.name} rules; see docs/how-to/trusted-authors.md. {choice.does}")
    yield from _comment(f"What that gives up: {choice.gives_up}")
    yield ""
    yield "# To be asked in the agent's own window, switch on the next line. Whoever has its token can then approve."
    yield "# approvals: {ask_user: [elicitation]}"
    yield "# To let a person approve a tool for a while, and not for one call, see docs/how-to/grants.md."


def rule_sections(drafts: Sequence[Draft], folder: Path, taken: Iterable[str] = ()) -> dict[str, list[str]]:
    """The lines under each top-level key. `taken` are the names of destinations that exist."""
    servers: list[str] = []
    destinations: dict[str, list[str]] = {name: [] for name in taken}
    for draft in drafts:
        reached = []
        for wanted, lines in ((each.name, _destination(each)) for each in draft.destinations):
            reached.append(name := wanted if destinations.get(wanted) == lines else unused(wanted, destinations))
            destinations[name] = lines
        servers += ["", *_section(draft.name, _server(draft, reached, folder))]
    return {
        "servers": servers[1:],
        "destinations": [line for name, lines in destinations.items() for line in _section(name, lines)],
        "secrets": [line for draft in drafts for key in draft.secrets() for line in _secret(draft, key)],
        "tests": [line for draft in drafts for line in _tests(draft)],
    }


def tool_counts(draft: Draft) -> tuple[int, int, int]:
    """How many of its tools have a preset's labels, have the strictest, and are refused."""
    names = [tool["name"] for tool in draft.surface.content["tools"]] if draft.surface else []
    if draft.preset:
        labelled = sum(fits_any(name, tool_preset(draft.preset).tools) for name in names)
        return labelled, 0, len(names) - labelled
    plain = sum(bool(_TOOL_NAME.fullmatch(name)) for name in names)
    return 0, plain, len(names) - plain


def _server(draft: Draft, reached: Sequence[str], folder: Path) -> Iterator[str]:
    for note in draft.notes:
        yield from _comment(f"Note: {note}")
    if draft.image:
        yield f"image: {_flow(draft.image)} # in a confined container, one for each session"
    if "url" in draft.mcp:
        yield "# It runs elsewhere, so its tool calls are checked, but not its own traffic."
    else:
        yield f"may_reach: {_flow(reached)}" + " # with no destination here, it has no network" * (not reached)
    yield from _section("mcp", [*_settings(portable(draft.mcp, folder)), *_tools(draft)])


def _settings(mcp: dict[str, Any]) -> Iterator[str]:
    remarks = {
        "package": "on another machine, run `sluicegate install`",
        "command": "in a sandbox, one process for each session",
        "unsafe_command": "with no sandbox, so it can avoid the proxy",
        "share": "what it may read, beside the system's programs",
        "share_writable": "what it may also change",
        "trusted_authors": "what they wrote doesn't taint",
        "strangers": "anyone else's text is replaced by a handle, and taints once it is opened",
        "remember": "targets that may still be reached once the gate has closed",
    }
    for key, value in mcp.items():
        remark = f" # {remarks[key]}" if key in remarks else ""
        if isinstance(value, dict):
            yield from _section(key, [f"{_flow(name)}: {_flow(text)}" for name, text in value.items()])
        elif isinstance(value, list) and len(_flow(value) + remark) > _WIDTH - 25:
            yield from (f"{key}:{remark}", *(f"  - {_flow(item)}" for item in value))
        elif value:
            yield f"{key}: {_flow(value)}{remark}"


def _tools(draft: Draft) -> Iterator[str]:
    content = draft.surface.content if draft.surface else {}
    if draft.preset:
        yield f"preset: {draft.preset} # labels its tools; `sluicegate trifecta --all` shows how"
        labelled = tool_preset(draft.preset).tools
        if rest := [tool["name"] for tool in content.get("tools", ()) if not fits_any(tool["name"], labelled)]:
            yield from _comment(f"The preset leaves these out, so they are refused: {', '.join(rest)}")
        return
    if not content:
        yield "tools: {} # so every call is refused; once it starts, `sluicegate suggest` adds those that were tried"
    for kind in ("tools", "prompts"):
        yield from _section(kind, _labelled({item["name"]: item for item in content.get(kind, ())}, kind))
    if "resourceTemplates" in content:
        yield f"resources: {_STRICTEST}"


def _labelled(items: dict[str, dict[str, Any]], kind: str) -> Iterator[str]:
    for pattern, names in (read_patterns(items) if kind == "tools" else {}).items():
        yield from _comment(f"For {', '.join(names)}.")
        hints = {hinted_effect(items.pop(name)) for name in names}
        yield from _hint(hints.pop() if len(hints) == 1 else None)
        yield f"{_flow(pattern)}: {_STRICTEST}"
    for name, item in items.items():
        if not _TOOL_NAME.fullmatch(name):
            yield from _comment(f"Refused, for its odd name: {name[:200]!a}")
            continue
        if about := " ".join(item.get("description", "").split()):
            yield f"# It says: {visible(about)[:95]}{'...' * (len(about) > 95)}"
        yield from _hint(hinted_effect(item))
        yield f"{_flow(name)}: {_STRICTEST}"


def _hint(effect: str | None) -> Iterator[str]:
    if effect:
        yield f"# The server's own hint, which nothing has checked: effect: {effect}"


def _destination(destination: DraftDestination) -> list[str]:
    rules = destination.rules | ({"secret": destination.key.name} if destination.key else {})
    lines = [f"{key}: {_flow(value)}" for key, value in rules.items()]
    if kinds := destination.recipient_kinds:
        lines += [
            "recipients:" + " # a Bcc is removed" * ("mail" in kinds),
            f"  allow: {_flow(destination.allow)} # who may be written to",
            f"  ungated: {_flow(destination.ungated)} # which of them may still be written to once the gate has closed",
        ]
    return lines


def _secret(draft: Draft, key: Key) -> Iterator[str]:
    holder = (
        "The server gets the real value too"
        if holds_real(key, draft.mcp)
        else "Only `sluicegate serve` gets the real value"
    )
    yield from _comment(f"For {draft.name}'s {key.label}. {holder}.")
    if key in draft.loose_keys() and _is_a_password(draft, key):
        yield from _comment(
            "It is sent nowhere yet. For HTTP or SMTP, see docs/how-to/secrets.md. "
            "A database's or IMAP password can't be swapped, so the server has to keep it: "
            f"write ${{secret:{key.name}}} in place of its placeholder, and name a destination like this in may_reach:"
        )
        yield f"#   {_flow(key.name)}: {{tcp: {{host: db.corp.example, port: 5432}}}}"
    elif key in draft.loose_keys():
        yield "# It is sent nowhere yet. Try the server, and `sluicegate suggest` drafts a destination like this one:"
        fields = f"credential: {{header: Authorization}}, secret: {_flow(key.name)}, routes: [{{path: /**}}]"
        yield f"#   {_flow(key.name)}: {{hosts: [api.corp.example], {fields}}}"
    secret: dict[str, Any] = {"placeholder": key.placeholder, "value": {"env": key.variable}}
    for destination in draft.destinations:
        secret |= destination.secret if destination.key == key else {}
    if "oauth" in secret:
        login = [f"{name}: {_flow(part)}" for name, part in secret["oauth"].items()]
        yield from _section(key.name, [f"placeholder: {_flow(key.placeholder)}", *_section("oauth", login)])
    else:
        yield f"{_flow(key.name)}: {_flow(secret)}"


def _is_a_password(draft: Draft, key: Key) -> bool:
    """For a protocol other than HTTP, as far as the settings show."""
    words = " ".join(words_of(draft.mcp))
    if url := re.search(rf"([\w+]+)://[^/\s]*:{re.escape(key.placeholder)}@", words):
        return url[1] not in ("http", "https")
    return bool(_PASSWORD.search(key.label))


def _tests(draft: Draft) -> Iterator[str]:
    if draft.known and (call := draft.known.gated_call):
        yield f"- name: after untrusted text, {draft.name}'s {call['tool']} is stopped"
        yield "  session: {tainted: true, private: true}"
        yield "  steps:"
        yield f"    - {_flow({'server': draft.name, 'call': call, 'expect': 'ask'})}"


def _section(name: str, lines: Iterable[str]) -> list[str]:
    indented = [line and f"  {line}" for line in lines]
    if all(line.lstrip().startswith("#") for line in indented):
        return [line.lstrip() for line in indented]
    return [f"{_flow(name)}:", *indented]


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(visible(text), _WIDTH - 8, break_on_hyphens=False)]


def _flow(value: Any) -> str:
    if isinstance(value, str):
        return value if _PLAIN.fullmatch(value) else _quoted(value)
    if isinstance(value, int):
        return json.dumps(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(_flow, value)) + "]"


def _quoted(text: str) -> str:
    """YAML takes JSON's escapes, but not its surrogate pairs, and it takes Python's for what can't be seen."""
    return visible(json.dumps(text, ensure_ascii=False))
