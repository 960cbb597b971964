"""What a killed instance can leave: folders of public files, and a container that was made but never started."""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from sluicegate.gateway.containers.engine import Engine
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.settings import StateFolder

OWNER_LABEL = "sluicegate.state"


def owner_of(state: StateFolder | None) -> str:
    """Only one instance serves a state folder at a time."""
    return hashlib.sha256(os.fsencode(state.path.resolve())).hexdigest()[:12] if state else "none"


def folder_prefix(owner: str) -> str:
    return f"sluicegate-{owner}-"


def remove(engine: Engine, owner: str) -> None:
    """For the start of an instance, before it has any container of its own."""
    with suppress(Unreachable):
        if left := engine.ask("ps", "--all", "--quiet", f"--filter=label={OWNER_LABEL}={owner}").split():
            engine.ask("rm", "--force", "--volumes", *left)
    for folder in Path(tempfile.gettempdir()).glob(f"{folder_prefix(owner)}*"):
        shutil.rmtree(folder, ignore_errors=True)
