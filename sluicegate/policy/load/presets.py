"""Fills a destination or an MCP server in from the preset that it names."""

from functools import cache
from pathlib import Path
from typing import Any

from sluicegate.policy.load.problems import BadRules, Problem, suggestion
from sluicegate.policy.load.validation import validate
from sluicegate.policy.load.yaml_source import read_yaml
from sluicegate.policy.models.base import Model
from sluicegate.policy.models.destinations import Destination
from sluicegate.policy.models.mcp import Mcp

DESTINATIONS = Path(__file__).parents[1] / "presets"
TOOLS = DESTINATIONS / "tools"


def preset_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


@cache
def destination_preset(name: str) -> Destination:
    return _read(Destination, DESTINATIONS / f"{name}.yaml", {})


@cache
def tool_preset(name: str) -> Mcp:
    return _read(Mcp, TOOLS / f"{name}.yaml", {"command": [name]})


def _read[M: Model](model: type[M], path: Path, required: dict[str, Any]) -> M:
    document = read_yaml(path.name, path.read_bytes())
    # Keys that start with x- only hold anchors.
    document.data = required | {key: value for key, value in document.data.items() if not key.startswith("x-")}
    return validate(model, document, path.parent)


def _known(name: str, folder: Path, origin: str) -> str:
    names = preset_names(folder)
    if name not in names:
        raise BadRules([Problem(origin, f"there is no preset {name!r}; {suggestion(name, names)}")])
    return name


def with_destination_preset(own: Destination) -> Destination:
    if own.preset is None:
        return own
    preset = destination_preset(_known(own.preset, DESTINATIONS, own.origin))
    inherited = {name: getattr(preset, name) for name in preset.model_fields_set - own.model_fields_set}
    if own.credential and preset.credential:
        inherited["credential"] = own.credential.added_to(preset.credential)
    return own.model_copy(update=inherited | {"routes": own.routes + preset.routes})


def with_tool_preset(own: Mcp) -> Mcp:
    if own.preset is None:
        return own
    preset = tool_preset(_known(own.preset, TOOLS, own.origin))
    filled: dict[str, Any] = {"tools": preset.tools | own.tools, "prompts": preset.prompts | own.prompts}
    if preset.resources and not own.resources:
        filled["resources"] = preset.resources
    return own.model_copy(update=filled)
