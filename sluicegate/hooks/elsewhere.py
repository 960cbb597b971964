"""The hook's way to an instance that is on another machine, or that serves TLS."""

import json
from contextlib import closing
from http.client import HTTPException
from pathlib import Path
from typing import Any

from sluicegate.endpoints import Endpoint
from sluicegate.errors import OperatorError
from sluicegate.files import write_whole
from sluicegate.hooks.folder import HookFolder, Published
from sluicegate.settings import StateFolder


def join(state: Path, instance: Endpoint, token: str, published: Published | None = None) -> None:
    """Makes `state` a folder from which the hook asks that instance."""
    if StateFolder(state).private_ca.parent.exists():
        raise OperatorError(f"{state} is an instance's own folder; with --url, give --state another or leave it out")
    folder = HookFolder(state)
    folder.path.mkdir(mode=0o700, exist_ok=True)
    files = {
        folder.token: token,
        folder.elsewhere: json.dumps({"url": instance.url, "ca_file": instance.ca_file and str(instance.ca_file)}),
        **({folder.settings: json.dumps(published._asdict())} if published else {}),
    }
    for path, text in files.items():
        if not path.exists() or path.read_bytes() != text.encode():
            write_whole(path, text.encode())


def post(state: Path, target: str, token: str, content: bytes, timeout: float) -> tuple[int, Any]:
    if (joined := HookFolder(state).elsewhere).exists():
        kept = json.loads(joined.read_bytes())
        endpoint = Endpoint(kept["url"], kept["ca_file"] and Path(kept["ca_file"]))
    else:
        endpoint = Endpoint.of_state(state, "admin")
    try:
        with closing(endpoint.send("POST", target, token, content, timeout)) as connection:
            response = connection.getresponse()
            return response.status, json.loads(response.read())
    except HTTPException as error:
        raise ConnectionError from error
