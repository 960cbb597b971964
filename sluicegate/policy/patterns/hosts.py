"""Host names in one normal form, and the patterns that rules write for them."""

import ipaddress
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import idna

if TYPE_CHECKING:
    from tldextract import TLDExtract

ANY_HOST = "*"
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# Resolvers read a name that ends like this (127.1, 0x7f.1) as an address.
_NUMERIC_END = re.compile(r"(^|\.)(\d+|0x[0-9a-f]*)$")
_HOST_AND_PORT = re.compile(r"(\[[^\]]+\]|[^:]+)(?::(\d{1,5}))?")


@lru_cache(maxsize=4096)
def normal_host(text: str) -> str:
    """Lower case and ASCII, with no trailing dot or brackets. Raises ValueError for what isn't a name or an address."""
    name = text.removesuffix(".")
    if ":" in name or _NUMERIC_END.search(name.lower()):
        if "%" in name:
            raise ValueError("an address can't have a zone")
        return str(ipaddress.ip_address(name.removeprefix("[").removesuffix("]")))
    name = name.lower() if name.isascii() else idna.encode(name, uts46=True).decode().removesuffix(".")
    if len(name) > 253 or not _NAME.fullmatch(name) or _NUMERIC_END.search(name):
        raise ValueError("not a host name")
    return name


def host_pattern(text: str) -> str:
    """A pattern that grants something, so a wildcard may not cover strangers' names."""
    pattern = normal_pattern(text)
    if pattern.startswith("*.") and (suffix := _open_suffix(pattern[2:])):
        raise ValueError(
            f"{text.strip()!r} covers names that anyone can register, below {suffix}; "
            "name each host, or a domain that is yours alone"
        )
    return pattern


def normal_pattern(text: str) -> str:
    """A host, `*.domain` or `*`, in normal form."""
    text = text.strip()
    if text == ANY_HOST:
        return text
    name = text.removeprefix("*.")
    if "*" in name:
        raise ValueError(f"{text!r} has a * inside; write a whole name, or *.domain for every name below a domain")
    try:
        name = normal_host(name)
    except ValueError:
        raise ValueError(f"{text!r} isn't a host name; write one such as api.corp.example, with no path") from None
    return f"*.{name}" if text.startswith("*.") else name


def host_and_port(text: str, default: int) -> tuple[str, int]:
    match = _HOST_AND_PORT.fullmatch(text.strip())
    if not match or "/" in text:
        raise ValueError(f"{text!r} isn't HOST or HOST:PORT; leave out any scheme and path")
    port = int(match[2] or default)
    if not 0 < port < 65536:
        raise ValueError(f"{text!r} needs a port from 1 to 65535, as in db.corp.example:5432")
    return host_pattern(match[1]), port


def patterns_for(host: str) -> Iterator[str]:
    """Every pattern that fits `host`, narrowest first."""
    yield host
    while "." in host:
        host = host.partition(".")[2]
        yield f"*.{host}"
    yield ANY_HOST


def is_public_suffix(name: str) -> bool:
    return _suffixes()(name).suffix == name


def _open_suffix(name: str) -> str | None:
    """A public suffix at or beneath `name`, if there is one."""
    return name if is_public_suffix(name) else _suffixes_beneath().get(name)


@cache
def _suffixes_beneath() -> dict[str, str]:
    """Each name that has a public suffix beneath it, with the shortest such suffix."""
    rules = (rule if rule.isascii() else rule.encode("idna").decode() for rule in _suffixes().tlds)
    return {
        rule.split(".", depth)[-1]: rule
        for rule in sorted(rules, key=lambda rule: (len(rule), rule), reverse=True)
        if not rule.startswith("!")
        for depth in range(1, rule.count(".") + 1)
    }


@cache
def _suffixes() -> "TLDExtract":
    from publicsuffixlist import PSLFILE
    from tldextract import TLDExtract

    # tldextract's own copy of the list is seldom renewed, and by default it downloads one.
    return TLDExtract(
        suffix_list_urls=(Path(PSLFILE).as_uri(),),
        fallback_to_snapshot=False,
        cache_dir=None,
        include_psl_private_domains=True,
    )
