"""Fills a destination or an MCP server in from the preset that it names."""

from collections.abc import Container, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from sluicegate.policy.load.preset_aliases import Aliases
from sluicegate.policy.load.preset_options import Options, knows_authors, names_in
from sluicegate.policy.load.problems import BadRules, Problem, suggestion
from sluicegate.policy.load.validation import validate
from sluicegate.policy.load.yaml_source import read_yaml
from sluicegate.policy.models.base import Model
from sluicegate.policy.models.catalogue import CatalogueEntry
from sluicegate.policy.models.destinations import Destination
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.models.tools import Cases
from sluicegate.policy.patterns.hosts import host_and_port

DESTINATIONS = Path(__file__).parents[1] / "presets"
TOOLS = DESTINATIONS / "tools"
_AUTHORS = DESTINATIONS / "authors"


def preset_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


@cache
def destination_preset(name: str) -> Destination:
    """With no option switched on."""
    whole = _whole_destination(name)
    return whole.model_copy(update={"routes": Options().applied(whole.routes)})


@cache
def _whole_destination(name: str) -> Destination:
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
    """With no option switched on."""
    return _whole_tools(name).model_copy(update={"tools": _tools(name, Options())})


def remembered_names(name: str) -> set[str]:
    """Those that a server with this preset can switch on."""
    return names_in(chain(*_whole_tools(name).tools.values()))


def _tools(name: str, options: Options) -> dict[str, Cases]:
    return {tool: options.applied(cases) for tool, cases in _whole_tools(name).tools.items()}


@cache
def _whole_tools(name: str) -> Mcp:
    return _read(Mcp, TOOLS / f"{name}.yaml", {"command": [name]}, others=CatalogueEntry.model_fields)


def _read[M: Model](model: type[M], path: Path, required: dict[str, Any], others: Container[str] = ()) -> M:
    """`others` are the file's keys that another model reads."""
    document = read_yaml(path.name, path.read_bytes())
    # Keys that start with x- only hold anchors.
    own = {key: value for key, value in document.data.items() if not key.startswith("x-") and key not in others}
    document.data = required | _with_shared_outputs(own)
    return validate(model, document, path.parent)


def _with_shared_outputs(data: Any) -> Any:
    """`output: FILE.NAME` stands for an entry of a file in authors/, which several presets can share."""
    if isinstance(data, list):
        return list(map(_with_shared_outputs, data))
    if not isinstance(data, dict):
        return data
    if isinstance(output := data.get("output"), str) and "." in output:
        file, _, name = output.partition(".")
        return data | {"output": _shared_outputs(file)[name]}
    return {key: _with_shared_outputs(value) for key, value in data.items()}


@cache
def _shared_outputs(file: str) -> Any:
    path = _AUTHORS / f"{file}.yaml"
    return read_yaml(path.name, path.read_bytes()).data


def _unknown(name: str, names: list[str], origin: str) -> BadRules:
    return BadRules([Problem(origin, f"there is no preset {name!r}; {suggestion(name, names)}")])


def _no_authors(key: str, origin: str) -> BadRules:
    fix = "remove it, and see docs/how-to/trusted-authors.md for the presets that do"
    return BadRules([Problem(origin, f"{key} needs a preset that knows where the author is, and this has none; {fix}")])


def with_destination_preset(own: Destination) -> Destination:
    try:
        preset = _whole_destination(own.preset) if own.preset is not None else None
    except KeyError:
        raise _unknown(own.preset or "", destination_names(), own.origin) from None
    if own.trusted_authors and not (preset and knows_authors(preset.routes)):
        raise _no_authors("trusted_authors", own.origin)
    if preset is None:
        return own
    inherited = {name: getattr(preset, name) for name in preset.model_fields_set - own.model_fields_set}
    if own.credential and preset.credential:
        inherited["credential"] = own.credential.added_to(preset.credential)
    return own.model_copy(
        update=inherited | {"routes": own.routes + Options(own.trusted_authors).applied(preset.routes)}
    )


def with_shared_hosts(filled: Mapping[str, Destination], written: Mapping[str, Destination]) -> dict[str, Destination]:
    taken = {host_and_port(host, 443)[0] for each in filled.values() for host in each.hosts}
    taken |= {single.host for each in filled.values() if (single := each.tcp or each.smtp)}
    return dict(filled) | {
        name: filled[name].model_copy(update={"hosts": filled[name].hosts + free})
        for name, own in written.items()
        if own.preset and not own.hosts and (free := _aliases(own.preset).free_hosts(taken))
    }


def _checked_options(own: Mcp) -> Options:
    options = Options(own.trusted_authors, own.strangers, own.remember)
    cases = list(chain(*_whole_tools(own.preset).tools.values())) if own.preset else []
    if options.reads_authors and not knows_authors(cases):
        raise _no_authors("trusted_authors" if own.trusted_authors else "strangers", own.origin)
    if unknown := set(own.remember) - (names := names_in(cases)):
        fix = suggestion(min(unknown), sorted(names)) if names else "remove it, or give a tool its own remember"
        raise BadRules([Problem(own.origin, f"no preset here remembers or uses {min(unknown)!r}; {fix}")])
    return options


def with_tool_preset(own: Mcp) -> Mcp:
    if own.preset is not None and own.preset not in preset_names(TOOLS):
        raise _unknown(own.preset, preset_names(TOOLS), own.origin)
    options = _checked_options(own)
    if own.preset is None:
        return own
    preset = tool_preset(own.preset)
    filled: dict[str, Any] = {"tools": _tools(own.preset, options) | own.tools, "prompts": preset.prompts | own.prompts}
    if preset.legacy and "legacy" not in own.model_fields_set:
        filled["legacy"] = True
    if preset.resources and not own.resources:
        filled["resources"] = preset.resources
    return own.model_copy(update=filled)
