"""Why a server can't work, as far as its rules and this machine's files show. Each says what to change."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from sluicegate.gateway.packages import with_package
from sluicegate.gateway.sandbox.mounts import system_paths
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.policy.load.presets import api_name, catalogue_entry, destination_preset
from sluicegate.policy.load.warnings import idle_ungated_lists
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.placeholders import unswapped


def missing_files(mcp: Mcp) -> Iterator[str]:
    for key, paths in {"share": mcp.share, "share_writable": mcp.share_writable, "cwd": (mcp.cwd,)}.items():
        for path in paths if not mcp.url else ():
            if not os.path.exists(path):
                yield f"{path} doesn't exist; make it, or correct mcp.{key}"
    if mcp.lock and not mcp.lock.exists():
        yield f"its lock file {mcp.lock} doesn't exist; run `sluicegate pins lock`"
    try:
        whole = with_package(mcp)
    except Unreachable as cause:
        yield str(cause)
        return
    for program in (whole.command or whole.unsafe_command)[:1]:
        if not shutil.which(mcp.cwd / program if os.sep in program else program, path=mcp.env.get("PATH")):
            yield f"its program {program} isn't there, or can't be run; install it, or correct the command"


def unshared_files(mcp: Mcp) -> Iterator[str]:
    """The likely cause, once a sandboxed server has failed to start."""
    mcp = with_package(mcp)
    seen = {path.resolve() for path in (*mcp.share, *mcp.share_writable, *system_paths())}
    for word in mcp.command:
        path = Path(os.path.realpath(mcp.cwd / word))
        if word and os.path.exists(path) and seen.isdisjoint((path, *path.parents)):
            yield f"its sandbox can't see {path}; add it to mcp.share"


def rule_faults(rules: Rules, name: str) -> Iterator[str]:
    server = rules.servers[name]
    mcp, reached = server.mcp, {each: rules.destinations[each] for each in server.may_reach}
    if mcp and mcp.preset and not mcp.url:
        yield from _preset_faults(rules, name, mcp.preset)
    for secret in unswapped(rules, server):
        yield (
            f"no destination in its may_reach has secret: {secret}, so its key is never sent; "
            "add that, or try the server once and run `sluicegate suggest`"
        )
    for problem in idle_ungated_lists(rules, server):
        yield problem.text
    ways = [way for each in reached.values() for way in (*each.routes, each.tcp, each.smtp) if way]
    if mcp and ways and not mcp.preset:
        weakest = min(way.effect.strength for way in ways)
        if mcp.tools and all(tool.effect.strength < weakest for cases in mcp.tools.values() for tool in cases):
            yield "each of its routes has a stronger effect than any of its tools; give the routes their tools' effect"


def rule_notes(rules: Rules, name: str) -> Iterator[str]:
    """What stops a part of its work, and may be meant."""
    for each in rules.servers[name].may_reach:
        if (recipients := rules.destinations[each].recipients) and not recipients.allow:
            yield f"it may write to no one; name them under destinations.{each}.recipients.allow"


def _preset_faults(rules: Rules, name: str, preset: str) -> Iterator[str]:
    server, needs = rules.servers[name], catalogue_entry(preset).destinations
    reached = {each: rules.destinations[each] for each in server.may_reach}
    for entry, needed in needs.items():
        wanted = api_name(preset, entry) if needed.api else needed.preset
        # Rules may spell out a destination in place of the preset's.
        hosts = set(destination_preset(wanted).endpoints) if wanted else set()
        fitting = {
            key: each
            for key, each in reached.items()
            if (wanted and each.preset == wanted) or not hosts.isdisjoint(each.endpoints)
        }
        if not reached or (len(needs) == 1 and hosts and not fitting and not needed.host):
            how = f"with preset: {wanted}" if wanted else "for its service"
            yield f"it needs a destination {how}; add one, and name it in servers.{name}.may_reach"
            return
        if needed.key and not needed.key_optional and fitting and not any(each.has_secret for each in fitting.values()):
            yield f"it needs a key; add it under secrets, and name it as destinations.{min(fitting)}.secret"
