"""The folders that a sandboxed server is told of when it asks for its roots."""

import os
from pathlib import Path

from mcp_types import ListRootsResult

from sluicegate.policy.models.mcp import Mcp


def roots_of(mcp: Mcp) -> ListRootsResult:
    """The shared folders, the writable ones first.

    Some servers take their roots in place of the folders among their arguments. So where an argument names a folder
    inside a shared one, that stands for it, and the server is given no more of it than it was.
    """
    named = [Path(os.path.normpath(mcp.cwd / word)) for word in (*mcp.command[1:], *mcp.args) if word]
    folders: list[Path] = []
    for shared in filter(os.path.isdir, (*mcp.share_writable, *mcp.share)):
        folders += [path for path in named if path.is_relative_to(shared) and os.path.isdir(path)] or [shared]
    roots = [{"uri": folder.as_uri(), "name": folder.name} for folder in dict.fromkeys(folders)]
    return ListRootsResult.model_validate({"roots": roots})
