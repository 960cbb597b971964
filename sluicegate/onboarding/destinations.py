"""Works out the destinations that a server needs, from its preset and its own settings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from sluicegate.onboarding import LeftOut
from sluicegate.onboarding.keys import Key, Scrubber
from sluicegate.onboarding.known_servers import provider_of
from sluicegate.onboarding.server_settings import ARGUMENT, Settings
from sluicegate.policy.load.presets import api_name, catalogue_entry, destination_preset
from sluicegate.policy.models.catalogue import Bridge, Needed

_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")


@dataclass
class DraftDestination:
    name: str
    rules: dict[str, Any]
    """As in the rules, less its secret and its recipients."""
    key: Key | None = None
    secret: dict[str, Any] = field(default_factory=dict)
    """What its secret has beside a placeholder, and beside or in place of a value."""
    parts: list[Key] = field(default_factory=list)
    """The further keys that its secret is made of."""
    ask: str | None = None
    ask_hosts: str | None = None
    allow: list[str] = field(default_factory=list)
    ungated: list[str] = field(default_factory=list)

    @property
    def recipient_kinds(self) -> set[str]:
        """Of those that it can write to: mail, phone or text."""
        if "preset" not in self.rules:
            return {"mail"} if "smtp" in self.rules else set()
        return {route.message.kind for route in destination_preset(self.rules["preset"]).routes if route.message}

    @property
    def hosts(self) -> list[str]:
        if single := self.rules.get("tcp") or self.rules.get("smtp"):
            return [f"{single['host']}:{single['port']}"]
        return list(self.rules.get("hosts") or destination_preset(self.rules["preset"]).hosts)


def destinations_of(preset: str | None, settings: Settings, scrubber: Scrubber) -> list[DraftDestination]:
    """`settings` are scrubbed, and get the placeholders that they lack. A key named for a provider counts too."""
    found: list[DraftDestination] = []
    for each in _of_preset(preset, settings, scrubber) if preset else ():
        same = next((other for other in found if other.hosts == each.hosts), None)
        if same and same.key != each.key:
            raise LeftOut(
                f"it has two keys for {each.hosts[0]}, and a destination takes one; give both settings the same"
            )
        if not same:
            found.append(each)
    for key in scrubber.keys:
        provider = provider_of(key.label)
        if provider and not any(each.key == key or each.rules.get("preset") == provider for each in found):
            found.append(DraftDestination(provider, {"preset": provider}, key))
    return found


def _of_preset(preset: str, settings: Settings, scrubber: Scrubber) -> Iterator[DraftDestination]:
    for name, needed in catalogue_entry(preset).destinations.items():
        shared = api_name(preset, name) if needed.api else needed.preset
        given = settings.first(needed.host)
        if not (given or (shared and destination_preset(shared).hosts)):
            continue
        rules: dict[str, Any] = {"preset": shared} if shared else {}
        place = _place(needed, settings, given) if given else {}
        # A host that the preset has too stands for the service, with all its regions.
        if not (shared and set(place.get("hosts", ())) <= set(destination_preset(shared).hosts)):
            rules |= place
        if needed.routes:
            rules["routes"] = list(needed.routes)
        draft = DraftDestination(name, rules, ask=needed.ask, ask_hosts=needed.ask_hosts)
        if needed.tcp is None:
            draft.key = _key(needed.key, settings, scrubber, optional=needed.key_optional)
            _complete_secret(draft, needed, settings, scrubber)
        else:
            _give_real_key(needed, settings, scrubber)
        yield draft


def _complete_secret(draft: DraftDestination, needed: Needed, settings: Settings, scrubber: Scrubber) -> None:
    def kept(key: Key) -> dict[str, str]:
        draft.parts.append(key)
        return {"env": key.variable}

    def public(names: Sequence[str]) -> str | dict[str, str]:
        """An ID that looks like a key has been hidden as one."""
        text = settings[settings.first(names)]
        return kept(hidden) if (hidden := scrubber.key_in(text)) else text

    if draft.key and (user := public(needed.key_id)):
        draft.secret["key_id"] = user
    if draft.key and (login := needed.oauth):
        draft.secret["oauth"] = {
            "token_url": login.token_url,
            "client_id": public(login.client_id) or kept(scrubber.missing(login.client_id[0])),
            "client_secret": {"env": draft.key.variable},
            "refresh_token": kept(scrubber.missing(login.refresh_token)),
        }


def hosted(bridge: Bridge, settings: Settings, scrubber: Scrubber) -> dict[str, Any]:
    """The rules' `mcp` for the server that a package only leads to."""
    key = _key(bridge.key, settings, scrubber, optional=False)
    headers = {header: settings[name] for header, name in bridge.headers.items() if settings[name]}
    if any(map(scrubber.key_in, headers.values())):
        raise LeftOut("it sends keys in two headers, and the gateway logs in with one")
    return {"url": bridge.url, "headers": headers} | ({"secret": key.name} if key else {})


def _place(needed: Needed, settings: Settings, name: str) -> dict[str, Any]:
    text = settings[name].strip()
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        host, port = url.hostname, int(settings[settings.first(needed.port)] or url.port or 0)
    except ValueError:
        host, port = None, 0
    if not host or "," in url.netloc.rpartition("@")[2]:
        raise LeftOut(f"its {name} doesn't name one host and port; correct it, and run init again")
    place: dict[str, Any] = {"networks": networks} if (networks := _own_networks(host)) else {}
    for protocol, usual in {"tcp": needed.tcp, "smtp": needed.smtp}.items():
        if usual is not None:
            return {protocol: {"host": host, **usual, **({"port": port} if port else {})}} | place
    port = port or (80 if url.scheme == "http" else 443)
    return {"hosts": [(f"[{host}]" if ":" in host else host) + f":{port}" * (port != 443)]} | place


def _own_networks(host: str) -> list[str]:
    """The one host that a config names may well be on a private network. No name is looked up."""
    if host == "localhost":
        return ["127.0.0.1", "::1"]
    with suppress(ValueError):
        return [] if ip_address(host).is_global else [host]
    return list(_PRIVATE)


def _key(names: Sequence[str], settings: Settings, scrubber: Scrubber, *, optional: bool) -> Key | None:
    if given := settings.first(names):
        key = scrubber.key(given, settings[given])
        if key.placeholder not in settings[given]:
            settings[given] = key.placeholder
        return key
    variable = next((name for name in names if name != ARGUMENT and not name.startswith("-")), None)
    if optional or variable is None:
        return None
    key = scrubber.missing(variable)
    settings[variable] = key.placeholder
    return key


def _give_real_key(needed: Needed, settings: Settings, scrubber: Scrubber) -> None:
    given = settings.first(name for name in needed.key if scrubber.key_in(settings[name]))
    if given is None or (key := scrubber.key_in(settings[given])) is None:
        return
    real = f"${{secret:{key.name}}}"
    if needed.real_key is None:
        settings[given] = settings[given].replace(key.placeholder, real)
        return
    # Any user of the machine can read a command line.
    settings[given] = settings[given].replace(f":{key.placeholder}@", "@")
    settings[needed.real_key] = real


def holds_real(key: Key, mcp: Mapping[str, Any]) -> bool:
    return any(f"${{secret:{key.name}}}" in word for word in words_of(mcp))


def words_of(mcp: Mapping[str, Any]) -> list[str]:
    """All that its process is given."""
    lines = (word for key in ("command", "unsafe_command", "args") for word in mcp.get(key, ()))
    return [*lines, *mcp.get("env", {}).values()]
