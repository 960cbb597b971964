"""Which preset fits a server, and which provider a key is for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from sluicegate.policy.load.yaml_source import read_yaml

# The presets whose credential is one key. The others need a key_id or oauth, which no config spells out.
_PROVIDERS = ("brevo", "github", "mailgun", "mandrill", "postmark", "resend", "sendgrid", "slack", "sparkpost")


@dataclass(frozen=True)
class Known:
    preset: str
    sources: Sequence[str]
    """Its npm package, program, Python module or host."""
    destination: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    browses: bool = False
    writes_folders: bool = False
    gated_call: dict[str, Any] | None = None
    """For a test of the gate."""


@cache
def _known() -> list[Known]:
    path = Path(__file__).with_suffix(".yaml")
    return [Known(preset, **facts) for preset, facts in read_yaml(path.name, path.read_bytes()).data.items()]


def known_as(sources: Iterable[str]) -> Known | None:
    names = set(sources)
    return next((each for each in _known() if names.intersection(each.sources)), None)


def source_of(program: Path) -> str:
    packages = re.findall(r"/node_modules/((?:@[^/]+/)?[^/]+)", str(program.resolve()))
    return str(packages[-1]) if packages else program.name


def provider_of(label: str) -> str | None:
    """By the name of the variable that held the key, such as SENDGRID_API_KEY."""
    words = re.split(r"[^a-z]+", label.lower())
    return next((name for name in _PROVIDERS if name in words), None) if words[-1] in ("key", "token", "pat") else None
