"""Fills a destination or an MCP server in from the preset that it names."""

from collections.abc import Container, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from sluicegate.policy.load.preset_aliases import Aliases
from sluicegate.policy.load.problems import BadRules, Problem, suggestion
from sluicegate.policy.load.validation import validate
from sluicegate.policy.load.yaml_source import read_yaml
from sluicegate.policy.models.base import Model
from sluicegate.policy.models.catalogue import CatalogueEntry
from sluicegate.policy.models.destinations import Destination
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.patterns.hosts import host_and_port

DESTINATIONS = Path(__file__).parents[1] / "presets"
TOOLS = DESTINATIONS / "tools"


def preset_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


@cache
def destination_preset(name: str) -> Destination:
    if name in preset_names(DESTINATIONS):
        preset = _read(Destination, DESTINATIONS / f"{name}.yaml", {}, others=Aliases.model_fields)
        return _aliases(name).with_paths(preset)
    return apis_of(name.partition(".")[0])[name]


@cache
def _aliases(name: str) -> Aliases:
    path = DESTINATIONS / f"{name}.yaml"
    return _read(Aliases, path, {}, others=Destination.model_fields) if path.exists() else Aliases()


def destination_names() -> list[str]:
    """It reads the whole catalogue."""
    return sorted([*preset_names(DESTINATIONS), *(name for each in preset_names(TOOLS) for name in apis_of(each))])


def api_name(server: str, entry: str) -> str:
    return server if entry == server else f"{server}.{entry}"


def apis_of(server: str) -> dict[str, Destination]:
    """The destination presets that a server's own file defines."""
    needed = catalogue_entry(server).destinations if server in preset_names(TOOLS) else {}
    return {api_name(server, entry): each.api for entry, each in needed.items() if each.api}


@cache
def catalogue_entry(name: str) -> CatalogueEntry:
    return _read(CatalogueEntry, TOOLS / f"{name}.yaml", {}, others=Mcp.model_fields)


@cache
def tool_preset(name: str) -> Mcp:
    return _read(Mcp, TOOLS / f"{name}.yaml", {"command": [name]}, others=CatalogueEntry.model_fields)


def _read[M: Model](model: type[M], path: Path, required: dict[str, Any], others: Container[str] = ()) -> M:
    """`others` are the file's keys that another model reads."""
    document = read_yaml(path.name, path.read_bytes())
    # Keys that start with x- only hold anchors.
    own = {key: value for key, value in document.data.items() if not key.startswith("x-") and key not in others}
    document.data = required | own
    return validate(model, document, path.parent)


def _unknown(name: str, names: list[str], origin: str) -> BadRules:
    return BadRules([Problem(origin, f"there is no preset {name!r}; {suggestion(name, names)}")])


def with_destination_preset(own: Destination) -> Destination:
    if own.preset is None:
        return own
    try:
        preset = destination_preset(own.preset)
    except KeyError:
        raise _unknown(own.preset, destination_names(), own.origin) from None
    inherited = {name: getattr(preset, name) for name in preset.model_fields_set - own.model_fields_set}
    if own.credential and preset.credential:
        inherited["credential"] = own.credential.added_to(preset.credential)
    return own.model_copy(update=inherited | {"routes": own.routes + preset.routes})


def with_shared_hosts(filled: Mapping[str, Destination], written: Mapping[str, Destination]) -> dict[str, Destination]:
    taken = {host_and_port(host, 443)[0] for each in filled.values() for host in each.hosts}
    taken |= {single.host for each in filled.values() if (single := each.tcp or each.smtp)}
    return dict(filled) | {
        name: filled[name].model_copy(update={"hosts": filled[name].hosts + free})
        for name, own in written.items()
        if own.preset and not own.hosts and (free := _aliases(own.preset).free_hosts(taken))
    }


def with_tool_preset(own: Mcp) -> Mcp:
    if own.preset is None:
        return own
    if own.preset not in preset_names(TOOLS):
        raise _unknown(own.preset, preset_names(TOOLS), own.origin)
    preset = tool_preset(own.preset)
    filled: dict[str, Any] = {"tools": preset.tools | own.tools, "prompts": preset.prompts | own.prompts}
    if preset.legacy and "legacy" not in own.model_fields_set:
        filled["legacy"] = True
    if preset.resources and not own.resources:
        filled["resources"] = preset.resources
    return own.model_copy(update=filled)
