"""Gives an image the variables that its server's preset knows of, so that the rules needn't repeat them."""

from collections.abc import Iterator

from sluicegate.policy.load.presets import api_name, catalogue_entry
from sluicegate.policy.models.catalogue import Needed
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.servers import Server


def with_preset_variables(server: Server, rules: Rules) -> Server:
    """The rules' own win. PATH is the image's to set."""
    mcp = server.mcp
    if not (server.image and mcp and mcp.preset):
        return server
    entry = catalogue_entry(mcp.preset)
    env = {name: value for name, value in (entry.server.usual_env | entry.server.env).items() if name != "PATH"}
    for name, needed in entry.destinations.items():
        preset = api_name(mcp.preset, name) if needed.api else needed.preset
        for reached in server.may_reach:
            destination = rules.destinations.get(reached)
            secret = rules.secrets.get(destination.secret or "") if destination else None
            if (
                destination
                and secret
                and (destination.preset == preset if preset else destination.smtp and needed.smtp)
            ):
                env |= dict.fromkeys(_key_variable(needed, mcp), secret.placeholder)
                break
    return server.model_copy(update={"mcp": mcp.model_copy(update={"env": env | mcp.env})})


def _key_variable(needed: Needed, mcp: Mcp) -> Iterator[str]:
    """None if the rules give the key in any of its settings."""
    if {*mcp.env, *(word.partition("=")[0] for word in mcp.args)}.isdisjoint(needed.key):
        yield from [name for name in needed.key if name != "argument" and not name.startswith("-")][:1]
