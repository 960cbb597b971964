"""Turns refusals into the narrowest additions to the rules that would have let them pass."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from secrets_broker.http import Request
from session_tagging import Candidates
from sluicegate.policy.load.presets import DESTINATIONS, destination_preset, preset_names
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.patterns.hosts import ANY_HOST, patterns_for
from sluicegate.policy.patterns.names import fits_any, narrowest
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.placeholders import Sighting, logged_sightings, secrets_reached, unswapped
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Finding, Reason
from sluicegate.review.rejudge import CannotJudge, rejudge
from sluicegate.store.records import Entry

# What comes from traffic is written into rules only if it can't be read as a pattern or as anything but itself.
_PLAIN_SEGMENT = re.compile(r"[\w~@:+=,$-][\w~@:+=,$.-]*|\.\w[\w.-]*", re.ASCII)
_PLAIN_RECIPIENT = re.compile(r"[\w.+'-]+@[\w.-]+|\+\d+|[#@]?[\w-]+", re.ASCII)
_PLAIN_TOOL = re.compile(r"[\w./-]{1,128}", re.ASCII)
_IDENTIFIER = re.compile(
    r"\d{1,20}|[0-9a-f-]{16,}|[A-Z]+-\d+|(?=(.*\d){3})(?!v\d|\d{4}-\d\d-\d\d$)[\w-]{8,64}|.+@.+", re.I
)
_MISSING_RULE = (
    *(Reason.UNKNOWN_SERVER, Reason.DESTINATION_NOT_ALLOWED, Reason.ROUTE_NOT_ALLOWED),
    *(Reason.RECIPIENT_NOT_ALLOWED, Reason.TOOL_NOT_ALLOWED),
)
_STRICTEST = {"effect": "external_egress", "output": "untrusted", "private": True}


@dataclass(frozen=True)
class Addition:
    """An item for the list at `place`, or with `key`, an entry for the mapping there."""

    place: tuple[str, ...]
    value: Any = field(compare=False)
    key: str | None = None
    identity: str = ""


def _item(value: Any, *place: str) -> Addition:
    return Addition(place, value, identity=repr(value))


class Suggestions:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.additions: Counter[Addition] = Counter()
        self.declined: Counter[str] = Counter()
        """Refusals that no rule is suggested for, by reason."""
        self._tunnels: Counter[tuple[str, str, int]] = Counter()
        self._requested: set[tuple[str, str, int]] = set()
        self.remarks: list[str] = []
        self._effects: dict[tuple[str | None, tuple[str, ...]], Effect] = {}
        """That of each session's latest call at each server, as the rules label its tool now."""
        self._routes: dict[tuple[str, str, str], list[Effect]] = defaultdict(list)
        self._keys: dict[str, dict[tuple[str, str], list[Sighting]]] = defaultdict(lambda: defaultdict(list))
        """For each secret, the destinations and hosts to which its placeholder was sent."""

    def learn(self, entry: Entry) -> None:
        """Takes every entry, oldest first."""
        if entry.kind == "tool" and (entry.observed or not entry.findings):
            self._note_call(entry)
        if not (entry.findings or entry.removed):
            return
        server = entry.server or (self._policy.server_at(entry.client) if entry.client else None)
        if server not in self._policy.rules.servers and entry.client:
            server = f"server-{re.sub(r'[^0-9a-f]+', '-', entry.client).strip('-')}"
            self.additions[Addition(("servers",), {"addresses": [entry.client]}, server)] += 1
        for finding in entry.findings:
            if self._is_mended(finding, entry, server):
                continue
            try:
                if server and entry.kind == "connect" and finding.reason is Reason.DESTINATION_NOT_ALLOWED:
                    url = parse_url(entry.action.replace("CONNECT ", "https://", 1))
                    self._tunnels[server, url.host, url.port] += 1
                    continue
                found = list(self._for(finding, entry, server))
            except ValueError:
                found = []
            self.additions.update(each for each in found if not self._keep_route(each, entry))
            if not found and finding.reason is not Reason.UNKNOWN_SERVER:
                self.declined[finding.reason] += 1
        if entry.removed and not entry.findings:
            self.declined["a Bcc was removed"] += 1

    def finish(self) -> None:
        """A refused tunnel hides its requests. Its host gets the least route there is, so that the log shows them."""
        for (server, host, port), count in self._tunnels.items():
            if (server, host, port) not in self._requested:
                for addition in self._request(server, Request("GET", "https", host, port, "/")):
                    self.additions[addition] += count
        for (name, method, path), effects in self._routes.items():
            weakest = min(effects, key=lambda effect: effect.strength).value
            route = {"methods": [method], "path": path, **_STRICTEST, "effect": weakest}
            self.additions[_item(route, "destinations", name, "routes")] += len(effects)
        for secret, places in self._keys.items():
            self._add_key(secret, places)

    def _note_call(self, entry: Entry) -> None:
        server = self._policy.rules.servers.get(entry.server or "")
        tools = server.mcp.tools if server and server.mcp else {}
        effects = [tool.effect for key in narrowest(entry.action, tools) for tool in tools[key]]
        strongest = max(effects, key=lambda effect: effect.strength, default=Effect.EXTERNAL_EGRESS)
        self._effects[entry.server, entry.sessions] = strongest

    def _keep_route(self, addition: Addition, entry: Entry) -> bool:
        """A route gets its tool's effect, since a stronger one would be refused during that tool's calls."""
        if addition.place[2:] != ("routes",):
            return False
        effect = self._effects.get((entry.server, entry.sessions), Effect.EXTERNAL_EGRESS)
        self._routes[addition.place[1], addition.value["methods"][0], addition.value["path"]].append(effect)
        return True

    def _note_keys(self, server: str, url: Request, finding: Finding) -> None:
        """Any server can present any placeholder, so only a key that was given to this one and is unused counts."""
        rules = self._policy.rules
        used = {name for each in rules.servers.values() for name in secrets_reached(rules, each)}
        own = rules.servers.get(server)
        name, _ = self._destination(server, url)
        known = rules.destinations.get(name)
        for seen in logged_sightings(finding.detail):
            if seen.secret not in rules.secrets.keys() - used or url.scheme != "https":
                continue
            if own and not own.addresses and seen.secret not in unswapped(rules, own):
                continue
            if known is None or not (known.has_secret or any("*" in host for host in known.hosts)):
                self._keys[seen.secret][name, url.host].append(seen)

    def _add_key(self, secret: str, places: dict[tuple[str, str], list[Sighting]]) -> None:
        (name, host), seen = next(iter(places.items()))
        shares_a_destination = sum(each[0] == name for others in self._keys.values() for each in others) > 1
        if len(places) > 1 or shares_a_destination:
            tried = "; ".join(f"{host}: {each[0]}" for (_, host), each in places.items())
            self.remarks.append(
                f"Choose where {secret} may go, and give that destination secret and credential: {tried}."
            )
            return
        credential: dict[str, list[str]] = defaultdict(list)
        for each in dict.fromkeys(seen):
            for key, values in each.credential.items():
                credential[key] += values
        known = self._policy.rules.destinations.get(name)
        if not (known.credential if known else _preset_for(host)):
            self.additions[Addition(("destinations", name), dict(credential), "credential")] += len(seen)
        self.additions[Addition(("destinations", name), secret, "secret")] += len(seen)
        self.remarks.append(
            f"With these rules the real value of {secret} goes to {host}. Check that it is its service."
        )

    def _is_mended(self, finding: Finding, entry: Entry, server: str | None) -> bool:
        """Whether the rules have gained what was missing then."""
        if finding.reason not in _MISSING_RULE or server not in (None, *self._policy.rules.servers):
            return False
        try:
            now = rejudge(self._policy, replace(entry, at=time.time()), server, Candidates())
        except CannotJudge:
            return False
        return not any(each.reason in _MISSING_RULE for each in now.findings)

    def _for(self, finding: Finding, entry: Entry, server: str | None) -> Iterator[Addition]:
        match finding.reason:
            case Reason.DESTINATION_NOT_ALLOWED | Reason.ROUTE_NOT_ALLOWED if server and entry.kind == "http":
                method, _, text = entry.action.partition(" ")
                url = replace(parse_url(text), method=method)
                self._requested.add((server, url.host, url.port))
                self._note_keys(server, url, finding)
                yield from self._request(server, url)
            case Reason.RECIPIENT_NOT_ALLOWED:
                yield from self._recipients(entry, (finding.detail or "").split(", "))
            case Reason.TOOL_NOT_ALLOWED if _PLAIN_TOOL.fullmatch(entry.action):
                rules = self._policy.rules
                mcp = rules.servers[server].mcp if server in rules.servers else None
                if entry.kind == "host_tool" and not fits_any(entry.action, rules.host_tools):
                    yield Addition(("host_tools",), _STRICTEST, entry.action)
                elif server and mcp and not mcp.preset and not fits_any(entry.action, mcp.tools):
                    yield Addition(("servers", server, "mcp", "tools"), _STRICTEST, entry.action)

    def _recipients(self, entry: Entry, refused: list[str]) -> Iterator[Addition]:
        destination = self._policy.rules.destinations.get(entry.destination or "")
        if entry.destination and destination and destination.recipients:
            listed = {each.value for each in destination.recipients.allow}
            for value in filter(_PLAIN_RECIPIENT.fullmatch, refused):
                if value not in listed:
                    yield _item(value, "destinations", entry.destination, "recipients", "allow")

    def _request(self, server: str, url: Request) -> Iterator[Addition]:
        rules, place = self._policy.rules, self._policy.place(server, url.host, url.port)
        name, preset = self._destination(server, url)
        if name not in rules.destinations:
            yield Addition(("destinations",), _new_destination(preset, url.host, url.port), name)
        if place is None:
            yield _item(name, "servers", server, "may_reach")
        # What a preset leaves out, it leaves out on purpose.
        if preset is None and (place or name not in rules.destinations):
            route = {"methods": [url.method], "path": _path_pattern(url.path), **_STRICTEST}
            yield _item(route, "destinations", name, "routes")

    def _destination(self, server: str, url: Request) -> tuple[str, str | None]:
        """The name of the one that has this host or would get it, and its preset."""
        rules, place = self._policy.rules, self._policy.place(server, url.host, url.port)
        if name := place.name if place else self._naming(url.host, url.port):
            return name, rules.destinations[name].preset
        preset = _preset_for(url.host)
        name = preset or (url.host if url.port == 443 else f"{url.host}-{url.port}").replace(":", "-")[-64:]
        return name.lstrip(".-_") + "-2" * (name in rules.destinations), preset

    def _naming(self, host: str, port: int) -> str | None:
        wanted = {(pattern, port) for pattern in patterns_for(host) if pattern != ANY_HOST}
        known = self._policy.rules.destinations.items()
        return next((name for name, each in known if each.routes and wanted.intersection(each.endpoints)), None)


def _preset_for(host: str) -> str | None:
    hosts = {name: {each for each, _ in destination_preset(name).endpoints} for name in preset_names(DESTINATIONS)}
    return next((name for name, known in hosts.items() if known.intersection(patterns_for(host))), None)


def _new_destination(preset: str | None, host: str, port: int) -> dict[str, Any]:
    if preset is None:
        host = f"[{host}]" if ":" in host else host
        return {"hosts": [host if port == 443 else f"{host}:{port}"]}
    sends = any(route.message for route in destination_preset(preset).routes)
    return {"preset": preset} | ({"recipients": {"allow": []}} if sends else {})


def _path_pattern(path: str) -> str:
    segments = [each for each in path.split("/") if each]
    plain = (each if _PLAIN_SEGMENT.fullmatch(each) and not _IDENTIFIER.fullmatch(each) else "*" for each in segments)
    return "/" + "/".join(plain)
