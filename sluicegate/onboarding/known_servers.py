"""Which preset fits a server, and which provider a key is for."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sluicegate.policy.load.presets import TOOLS, catalogue_entry, preset_names
from sluicegate.policy.models.packages import Package

# The presets whose credential is one key. The others need a key_id or oauth, which no config spells out.
_PROVIDERS = ("brevo", "github", "mailgun", "mandrill", "postmark", "resend", "sendgrid", "slack", "sparkpost")


def tested_packages() -> dict[str, Package]:
    """By the preset's name."""
    named = {name: catalogue_entry(name).server.package for name in preset_names(TOOLS)}
    return {name: Package.parse(text) for name, text in named.items() if text}


def tested_version(registry: str, name: str) -> str | None:
    return next((each.version for each in tested_packages().values() if each[:2] == (registry, name)), None)


def preset_of(sources: Iterable[str]) -> str | None:
    """By where the server comes from. Any server can call a tool read_file, and mustn't get a preset's trust for it.

    A source is npm:NAME, pypi:NAME, or the bare name of a program, a Python module or a host.
    """
    names = set(sources)
    return next((preset for preset in preset_names(TOOLS) if names.intersection(_sources(preset))), None)


def _sources(preset: str) -> Iterator[str]:
    """Whoever owns a name in one registry may not own it in the other."""
    server = catalogue_entry(preset).server
    yield from (f"npm:{name}" if name.startswith("@") else name for name in server.sources)
    if server.package:
        registry, name, _ = Package.parse(server.package)
        yield from (f"{registry}:{name}", *([name] if registry == "pypi" else []))


def source_of(program: Path) -> str:
    packages = re.findall(r"/node_modules/((?:@[^/]+/)?[^/]+)", str(program.resolve()))
    return f"npm:{packages[-1]}" if packages else program.name


def provider_of(label: str) -> str | None:
    """By the name of the variable that held the key, such as SENDGRID_API_KEY."""
    words = re.split(r"[^a-z]+", label.lower())
    return next((name for name in _PROVIDERS if name in words), None) if words[-1] in ("key", "token", "pat") else None
