"""Hands one event to the instance, and its answer to the host."""

import json
import os
import signal
import socket
import sys
from pathlib import Path
from typing import Any

from sluicegate import instance_file
from sluicegate.errors import OperatorError
from sluicegate.hooks.events import BEFORE, BadEvent, Event, answer, read_event
from sluicegate.hooks.folder import MARKS, HookFolder

BLOCK = 2
"""The one exit status on which the host stops the tool. On any other, it runs."""
HOST_TIMEOUT = 120
"""Seconds that the host is told to wait. It runs the tool of a hook that takes longer, so the hook gives up first."""

_DEADLINE = HOST_TIMEOUT - 30
_ANSWER_SECONDS = 10
_MAX_SENT = 8_000_000


class _Unavailable(Exception):
    """The instance is down, doesn't answer in time, or can't use its store."""


def run(state: Path, owner: str | None = None) -> int:
    """Reads the event from stdin, and returns the exit status."""
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(_DEADLINE)
    try:
        content = sys.stdin.buffer.read()
        try:
            event = read_event(json.loads(content))
        except (ValueError, RecursionError) as error:
            return _block(f"its input is bad: {error if isinstance(error, BadEvent) else 'it is not JSON'}")
        print(json.dumps(_answer(state, event, content, owner)), flush=True)
    except BaseException as error:
        return _block(f"{type(error).__name__}: {error}")
    return 0


def _give_up(*_: object) -> None:
    os._exit(_block(f"it had no answer after {_DEADLINE} seconds"))


def _block(cause: str) -> int:
    print(f"Sluicegate's hook failed, so this is refused ({cause}). Tell the operator.", file=sys.stderr, flush=True)
    return BLOCK


def _answer(state: Path, event: Event, content: bytes, owner: str | None = None) -> Any:
    folder = HookFolder(state)
    published = folder.published()
    if len(content) > _MAX_SENT and event.name == BEFORE:
        return answer("Sluicegate refused this (too_large). The tool's input is over 8 MB. Send less at a time.")
    try:
        if len(content) <= _MAX_SENT:
            status, reply = _post(
                state, folder, _target(folder, event, owner), content, _ANSWER_SECONDS + published.hold
            )
            if status == 200:
                return reply
            if status < 500 and event.name == BEFORE:
                return answer(f"Sluicegate didn't accept its hook's request (status {status}). Tell the operator.")
    except _Unavailable:
        pass
    from sluicegate.hooks.outage import stand_in

    return answer(stand_in(folder, published, event))


def _target(folder: HookFolder, event: Event, owner: str | None) -> str:
    """An instance elsewhere can't read the marks that the hook made while it was away, so each event brings them."""
    query = [f"owner={''.join(f'%{byte:02x}' for byte in owner.encode(errors='replace'))}"] if owner else []
    if folder.elsewhere.exists():
        query += [f"marks={mark}" for mark in MARKS if folder.marked(event.conversation, mark) is not None]
    return f"/v1/hooks?{'&'.join(query)}".removesuffix("?")


def _post(state: Path, folder: HookFolder, target: str, content: bytes, timeout: float) -> tuple[int, Any]:
    try:
        token = folder.token.read_text(encoding="utf-8-sig").strip()
        running = None if folder.elsewhere.exists() else instance_file.find(state)
        if running and running.tls_name is None:
            return _post_plainly(running.listeners["admin"], target, token, content, timeout)
        from sluicegate.hooks import elsewhere

        return elsewhere.post(state, target, token, content, timeout)
    except (OperatorError, OSError, ValueError, LookupError) as error:
        raise _Unavailable from error


def _post_plainly(address: str, target: str, token: str, content: bytes, timeout: float) -> tuple[int, Any]:
    """HTTP/1.0 over a bare socket: importing http.client would take a fifth of the hook's time."""
    host, _, port = address.rpartition(":")
    head = (
        f"POST {target} HTTP/1.0\r\nHost: {address}\r\nContent-Type: application/json\r\n"
        f"Authorization: Bearer {token}\r\nContent-Length: {len(content)}\r\n\r\n"
    )
    with socket.create_connection((host.strip("[]"), int(port)), timeout) as connection:
        connection.sendall(head.encode() + content)
        head_back, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    return int(head_back.split()[1]), json.loads(body)
