"""`instance.json`, by which a client finds the instance of a state folder. It needs only the standard library.

The instance locks the file for as long as it runs, and notes in it which folder it is in. So a copy of the file, a link
to it, or one that a crash left behind leads nowhere, whatever has that process id or port by now. Unlike a path or a
process id, both hold in every container that mounts the folder.
"""

import fcntl
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sluicegate.errors import OperatorError

NAME = "instance.json"

_START = "start one with `sluicegate serve`, or give its folder with --state"


class NotRunning(OperatorError):
    """No instance answers for that state folder."""


class OtherFolder(NotRunning):
    """The file was written in another folder."""


class Running(NamedTuple):
    rules: Path
    listeners: dict[str, str]
    """HOST:PORT, by the name of its flag."""
    tls_name: str | None = None
    """If the admin port and the gateway serve TLS, a host that their certificate is for."""


def find(state: Path) -> Running:
    """Raises NotRunning, or OperatorError if this user may not look."""
    path = state / NAME
    try:
        with path.open("rb") as file:
            facts = json.load(file)
            if facts["folder"] != _identity(state):
                raise OtherFolder(f"{path} was copied from another state folder, and no instance runs here; {_START}")
            if not _lock(file.fileno(), fcntl.LOCK_SH):
                return Running(Path(facts["rules"]), facts["listeners"], facts.get("tls_name"))
    except (FileNotFoundError, NotADirectoryError):
        raise NotRunning(f"No instance is running with the state folder {state}; {_START}") from None
    except OSError as error:
        raise OperatorError(f"{path} can't be read ({error.strerror}); run this as the instance's user") from None
    except (ValueError, LookupError, TypeError):
        pass
    raise gone(state)


def gone(state: Path) -> NotRunning:
    fix = "start it again with `sluicegate serve`"
    return NotRunning(f"The instance that wrote {state / NAME} no longer answers; {fix}")


@contextmanager
def claimed(state: Path) -> Iterator[Callable[[Running], None]]:
    """Keeps a second instance out of the folder. Call what it yields once, when clients may come."""
    path, draft = state / NAME, state / f".{NAME}"

    def announce(running: Running) -> None:
        facts = {"rules": str(running.rules.absolute()), "listeners": running.listeners, "tls_name": running.tls_name}
        json.dump({"pid": os.getpid(), "folder": _identity(state), **facts}, file)
        file.flush()
        draft.replace(path)

    with ExitStack() as stack:
        folder = os.open(state, os.O_RDONLY)
        stack.callback(os.close, folder)
        if not _lock(folder, fcntl.LOCK_EX):
            fix = "Stop it, or use another --state."
            raise OperatorError(f"Another Sluicegate is running on the state in {state}. {fix}")
        for name in (NAME, draft.name):
            _remove(folder, name)
            stack.callback(_remove, folder, name)
        file = stack.enter_context(os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w"))
        fcntl.flock(file, fcntl.LOCK_EX)
        yield announce


def _remove(folder: int, name: str) -> None:
    """By descriptor: if the folder was moved, another instance's may have its path by now."""
    with suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)


def _identity(folder: Path) -> list[int]:
    status = folder.stat()
    return [status.st_dev, status.st_ino]


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
