"""The cases in tests/catalogue/servers, and what turns one into calls and replies. See docs/how-to/add-a-preset.md."""

import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from sluicegate.policy.load.yaml_source import read_yaml

ROOT = Path(__file__).parents[2]
PACKAGES = (ROOT / ".tools").resolve() / "catalogue"
_SAMPLES = {"uri": "https://news.test/story", "email": "ann@corp.example", "date-time": "2030-01-31T17:00:00Z"}
_SAMPLES |= {"uuid": "59833787-2cf9-4fdf-8782-e53db20768a5", "date": "2030-01-31"}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Call(_Strict):
    arguments: dict[str, Any] = {}
    """Beside those that its schema requires."""
    sends: list[str] | None = None
    """Exactly these requests, as patterns for METHOD host/path. Left out, at least one."""
    mails: list[str] = []
    """Exactly these recipients get a mail by SMTP."""
    says: str | None = None
    """The call succeeds, and its result has this text."""


class Refused(_Strict):
    tool: str
    arguments: dict[str, Any] = {}
    reason: str


class Case(_Strict):
    config: dict[str, Any]
    """The server's entry in a host's config."""
    allow: list[str] = []
    """The answer to init's question."""
    notes: list[str] = []
    """A part of each thing that init says of it. It may say no more."""
    replies: dict[str, Any] = {}
    """By a pattern for METHOD host/path?query; the first that fits. JSON, HTML, or {status, headers, body}."""
    arguments: dict[str, Any] = {}
    """The value of each required argument with that name, in any tool."""
    calls: dict[str, Call | list[Call]] = {}
    """These come first, in this order. Every other labelled tool is then called once."""
    refused: list[Refused] = []
    left_out: list[str] = []
    """The tools that the server lists and the preset doesn't label."""
    not_listed: list[str] = []
    """The tools that the preset labels and the server lists only with other settings."""
    offline: bool = False
    """Its tools needn't make an HTTP request."""
    services: list[Literal["postgres", "mongodb", "imap", "smtp"]] = []
    """The real services that it needs; see catalogue_services.py."""
    ignored: list[str] = []
    """Patterns for requests that are no call's own, such as a browser's check for updates."""
    hosted: bool = False
    """It is a hosted server, so a stand-in that lists the preset's tools takes its place."""

    def calls_of(self, tool):
        calls = self.calls.get(tool, Call())
        return calls if isinstance(calls, list) else [calls]

    def reply(self, received):
        line = f"{received.method} {received.host}{received.target}"
        found = next((each for pattern, each in self.replies.items() if _fits(line, pattern)), {})
        status, headers = 200, {}
        if isinstance(found, dict) and isinstance(found.get("status"), int) and "body" in found:
            status, headers, found = found["status"], found.get("headers", {}), found["body"]
        if isinstance(found, str):
            return status, {"Content-Type": "text/html", **headers}, found.encode()
        return status, headers, found

    def sample(self, schema, name="", root=None):
        """A value that fits a JSON Schema, with only what it requires."""
        root = root or schema
        if name in self.arguments:
            return self.arguments[name]
        if "$ref" in schema:
            _, section, key = schema["$ref"].split("/")
            return self.sample(root[section][key], name, root)
        if fixed := schema.get("enum") or [schema[key] for key in ("const", "default") if schema.get(key) is not None]:
            return fixed[0]
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return self.sample(choices[0], name, root)
        kind = schema.get("type", "string")
        match kind[0] if isinstance(kind, list) else kind:
            case "object":
                known = schema.get("properties", {})
                return {key: self.sample(known.get(key, {}), key, root) for key in schema.get("required", ())}
            case "array":
                return [self.sample(schema.get("items", {}), "", root)]
            case "integer" | "number":
                return max(1, schema.get("minimum", 1))
            case "boolean":
                return False
        return _SAMPLES.get(schema.get("format"), "sample")


def _fits(line, pattern):
    return fnmatchcase(line, pattern) or fnmatchcase(line.partition("?")[0], pattern)


def cases():
    """By the name of the preset."""
    found = {}
    for path in sorted((ROOT / "tests" / "catalogue" / "servers").glob("*.yaml")):
        data = read_yaml(path.name, path.read_bytes()).data
        found[path.stem] = Case.model_validate({key: each for key, each in data.items() if not key.startswith("x-")})
    return found


def request_line(received):
    return f"{received.method} {received.host}{received.target.partition('?')[0]}"


def all_text(result):
    return json.dumps(result.model_dump(mode="json", include={"content", "structured_content"}), ensure_ascii=False)
