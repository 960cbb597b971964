"""Calls an instance's admin API. It imports little, so that commands start quickly."""

import json
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPException, HTTPResponse, RemoteDisconnected
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from sluicegate import instance_file
from sluicegate.cli import remote
from sluicegate.display import visible
from sluicegate.endpoints import Endpoint, address_for_others
from sluicegate.errors import OperatorError
from sluicegate.settings import StateFolder


class ApiError(OperatorError):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class NoAnswer(OperatorError):
    """The instance may be back later."""


class Client:
    """For the instance that --url names, or else the one that uses `state`. `token` stands in for any other."""

    def __init__(self, state: Path, *, token: str | None = None, timeout: float = 60) -> None:
        self._state = StateFolder(state)
        self._timeout = timeout
        self.elsewhere = remote.instance()
        self._find()
        self.token = token or remote.token() or self._read(self._state.admin_token)

    @property
    def url(self) -> str:
        """The admin port, for a browser."""
        return self.elsewhere.url if self.elsewhere else address_for_others(self._state.path, "admin")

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
            if self.elsewhere:
                raise OperatorError(f"{self.url} doesn't answer in JSON; give --url the admin port") from None
            raise instance_file.gone(self._state.path) from None

    @contextmanager
    def open(
        self, method: str, path: str, *, query: Mapping[str, Any] | None = None, body: Any = None
    ) -> Iterator[HTTPResponse]:
        """A successful answer that hasn't been read yet, for one that is long."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path
        content = None if body is None else json.dumps(body).encode()
        endpoint = self._find()  # A client may outlast its instance, and another may have taken the port.
        try:
            with closing(endpoint.send(method, target, self.token, content, self._timeout)) as connection:
                response = connection.getresponse()
                if response.status >= 300:
                    raise _error(endpoint, response)
                yield response
        except TimeoutError:
            raise NoAnswer(f"Sluicegate at {endpoint.url} didn't answer in time; look at its output") from None
        except ssl.SSLCertVerificationError as error:
            raise untrusted(endpoint, error) from None
        except (OSError, HTTPException) as error:
            if self.elsewhere:
                raise NoAnswer(f"Sluicegate doesn't answer at {endpoint.url} ({_cause(endpoint, error)})") from None
            if isinstance(error, BrokenPipeError):
                raise
            raise instance_file.gone(self._state.path) from None

    def _find(self) -> Endpoint:
        return self.elsewhere or Endpoint.of_state(self._state.path, "admin")

    def _read(self, path: Path) -> str:
        try:
            return path.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise OperatorError(f"{path} can't be read ({error.strerror}); run this as the instance's user") from None


def untrusted(endpoint: Endpoint, error: ssl.SSLCertVerificationError) -> OperatorError:
    fix = "give its CA with --ca-file, and in the URL a name that it has"
    return OperatorError(f"The certificate of {endpoint.url} isn't trusted ({error.verify_message}); {fix}")


def _error(endpoint: Endpoint, response: HTTPResponse) -> OperatorError:
    try:
        return ApiError(response.status, visible(str(json.loads(response.read())["detail"])))
    except (ValueError, LookupError, TypeError):
        fix = "see its output" if response.status >= 500 else "is that the admin port?"
        return ApiError(response.status, f"{endpoint.url} answered with status {response.status}; {fix}")


def _cause(endpoint: Endpoint, error: Exception) -> str:
    if isinstance(error, ssl.SSLError) and error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return "it doesn't speak TLS; start it with --tls-cert, or write http://"
    if isinstance(error, RemoteDisconnected | ConnectionResetError) and endpoint.url.startswith("http:"):
        return "it hung up; if it serves TLS, write https://"
    return getattr(error, "strerror", None) or str(error)


def segment(text: str) -> str:
    """An id or a name that someone typed, as one segment of a path. What neither can hold becomes a dash."""
    return re.sub(r"[^\w.-]", "-", text.strip(), flags=re.ASCII) or "-"
