"""Where a server uses a placeholder for which the rules have no destination yet. Only a field's name is kept."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from secrets_broker.fields import basic_pair
from secrets_broker.http import Request
from sluicegate.payloads import read_body, read_query
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.servers import Server
from sluicegate.reasons import Refused

_FIELD = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)
_PREFIX = re.compile(r"([A-Za-z][A-Za-z_-]{0,31}(?: [A-Za-z]{1,16}=|[ =]))?")
_LOGGED = re.compile(r"the placeholder of ([\w.-]+) in the (header|query|body|path) field ([\w./-]+)(?: after '(.+)')?")
_PATH_PREFIX = re.compile(r"(/[\w-][\w.-]{0,63}){1,8}/?", re.ASCII)
_USUAL_PREFIXES = ("", "bearer ", "token ")
_LARGEST_BODY = 64 * 1024


class Sighting(NamedTuple):
    secret: str
    place: str
    field: str
    prefix: str = ""

    def __str__(self) -> str:
        after = f" after '{self.prefix}'" if self.prefix else ""
        return f"the placeholder of {self.secret} in the {self.place} field {self.field}{after}"

    @property
    def credential(self) -> dict[str, Any]:
        return {self.place: [self.field]} | ({"prefix": [self.prefix]} if self.prefix else {})


def logged_sightings(detail: str | None) -> list[Sighting]:
    found = (_LOGGED.fullmatch(each) for each in (detail or "").split(", "))
    return [Sighting(*match.groups("")) for match in found if match]


def sightings(rules: Rules, request: Request) -> str | None:
    """As a finding's detail."""
    names = {secret.placeholder: name for name, secret in rules.secrets.items()}
    found = [
        Sighting(names[value], place, field, prefix)
        for place, field, prefix, value in (_fields(request) if names else ())
        if value in names and _FIELD.fullmatch(field)
    ]
    for placeholder, name in names.items():
        before, is_there, _ = f"{request.path}/".partition(f"{placeholder}/")
        found += [Sighting(name, "path", before)] if is_there and _PATH_PREFIX.fullmatch(before) else []
    return ", ".join(map(str, list(dict.fromkeys(found))[:4])) or None


def _fields(request: Request) -> Iterator[tuple[str, str, str, str]]:
    for name, value in request.headers:
        if pair := basic_pair(value):
            yield from (("header", name, "", each) for each in pair)
        elif (match := _PREFIX.match(value)) and match[0].lower() not in _USUAL_PREFIXES:
            yield "header", name, match[0].rstrip(), value[match.end() :]
        else:
            yield "header", name, "", value.rpartition(" ")[2]
    with suppress(Refused):
        yield from (("query", name, "", value) for name, value in read_query(request))
        is_small = request.body and len(request.body) <= _LARGEST_BODY
        if is_small and all(name.lower() != "content-encoding" for name, _ in request.headers):
            body = read_body(request)
            fields = body.items() if isinstance(body, dict) else ()
            yield from (("body", name, "", value) for name, value in fields if isinstance(value, str))


def secrets_reached(rules: Rules, server: Server) -> set[str]:
    reached = [rules.destinations[name] for name in server.may_reach]
    names = [*(each.secret for each in reached), *(route.secret for each in reached for route in each.routes)]
    return {name for name in names if name}


def secrets_of(rules: Rules, server: Server) -> set[str]:
    """All that have to be at hand for it to work."""
    mcp, proxy = server.mcp, rules.upstream_proxy
    own = (*((*mcp.own_secrets, *mcp.real_secrets) if mcp else ()), proxy.secret if proxy else None)
    return secrets_reached(rules, server) | {name for name in own if name}


def unswapped(rules: Rules, server: Server) -> list[str]:
    """The secrets whose placeholders the gateway gives the server, and which none of its destinations takes."""
    given = "\n".join(server.runs.words)
    swapped = secrets_reached(rules, server)
    taken = {rules.secrets[name].placeholder for name in swapped}
    return [
        name
        for name, secret in rules.secrets.items()
        if secret.placeholder not in taken
        and secret.placeholder in given
        and re.search(rf"(?<![\w-]){re.escape(secret.placeholder)}(?![\w-])", given)
    ]
