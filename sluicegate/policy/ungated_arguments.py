"""What a call says beside its targets, for a tool that lists its `ungated_arguments`."""

from functools import cache
from typing import Any

import jsonpath_rfc9535

from sluicegate.payloads.messages import Message, Risk, Role
from sluicegate.policy.arguments import Arguments
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.targets import targets_in
from sluicegate.policy.selectors import select
from sluicegate.reasons import Refused

type Location = tuple[str | int, ...]

_UNLISTED = Message((), ((Risk.UNKNOWN_FIELDS, ""),))
_query = cache(jsonpath_rfc9535.compile)


def beside_targets(tool: Tool, arguments: Arguments) -> Message:
    """The addresses in the listed arguments that have a kind, or a risk if there is an argument that isn't listed."""
    listed = tool.ungated_arguments or ()
    known = {node.location for each in (*tool.targets, *listed) for node in _query(each.path).find(arguments.body)}
    if not _is_known(arguments.body, (), known):
        return _UNLISTED
    try:
        values = [(value, each.kind) for each in listed if each.kind for value in select(each.path, arguments)]
        return Message(tuple((Role.REPLY, target) for value, kind in values for target in targets_in(value, kind)), ())
    except Refused:  # What can't be read isn't ungated, but a clean session may still send it.
        return _UNLISTED


def _is_known(value: Any, at: Location, known: set[Location]) -> bool:
    if at in known or value is None:
        return True
    if isinstance(value, dict):
        return all(_is_known(item, (*at, key), known) for key, item in value.items())
    return isinstance(value, list) and all(_is_known(item, (*at, index), known) for index, item in enumerate(value))
