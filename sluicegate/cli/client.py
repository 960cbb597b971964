"""Calls the admin API of the instance that uses a state folder. It imports little, so that commands start quickly."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from sluicegate import instance_file
from sluicegate.display import visible
from sluicegate.errors import OperatorError
from sluicegate.settings import Address, StateFolder


class ApiError(OperatorError):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Client:
    """It connects directly, whatever HTTP_PROXY says. `token` stands in for the admin token."""

    def __init__(self, state: Path, *, token: str | None = None, timeout: float = 60) -> None:
        self._state = StateFolder(state)
        self._timeout = timeout
        self.address = self._find()
        self.token = token or self._read(self._state.admin_token)

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, query=query)

    def post(self, path: str, body: Any = None) -> Any:
        return self.call("POST", path, body=body)

    def call(self, method: str, path: str, *, query: Mapping[str, Any] | None = None, body: Any = None) -> Any:
        """The JSON of the answer. A query value that is None is left out."""
        with self.open(method, path, query=query, body=body) as response:
            content = response.read()
        try:
            return json.loads(content) if content else None
        except ValueError:
            raise instance_file.gone(self._state.path) from None

    @contextmanager
    def open(
        self, method: str, path: str, *, query: Mapping[str, Any] | None = None, body: Any = None
    ) -> Iterator[HTTPResponse]:
        """A successful answer that hasn't been read yet, for one that is long."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        self.address = self._find()  # A client may outlast its instance, and another may have taken the port.
        try:
            with closing(HTTPConnection(*self.address, timeout=self._timeout)) as connection:
                connection.request(method, target, None if body is None else json.dumps(body), headers)
                response = connection.getresponse()
                if response.status >= 300:
                    raise self._error(response)
                yield response
        except TimeoutError:
            raise OperatorError(f"Sluicegate at {self.address} didn't answer in time; look at its output") from None
        except (OSError, HTTPException) as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise instance_file.gone(self._state.path) from None

    def _find(self) -> Address:
        return Address.parse(instance_file.find(self._state.path).listeners["admin"])

    def _read(self, path: Path) -> str:
        try:
            return path.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise OperatorError(f"{path} can't be read ({error.strerror}); run this as the instance's user") from None

    def _error(self, response: HTTPResponse) -> OperatorError:
        try:
            return ApiError(response.status, visible(str(json.loads(response.read())["detail"])))
        except (ValueError, LookupError, TypeError):
            return ApiError(response.status, f"{self.address} answered with status {response.status}; see its output")


def segment(text: str) -> str:
    """An id or a name that someone typed, as one segment of a path. What neither can hold becomes a dash."""
    return re.sub(r"[^\w.-]", "-", text.strip(), flags=re.ASCII) or "-"
