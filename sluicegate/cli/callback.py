"""Waits for the browser to come back from an authorization server, or for its address to be pasted."""

import hmac
import queue
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import click

from sluicegate.errors import OperatorError

_URL = re.compile(r"(http://(?:127\.0\.0\.1|localhost)):(\d{1,5})(/[\w./-]*)?", re.ASCII)


class Callback(ThreadingHTTPServer):
    """It listens on loopback. Only an answer with the right `state` ends the wait."""

    def __init__(self, url: str) -> None:
        match = _URL.fullmatch(url.strip())
        if not match or int(match[2]) > 65535:
            raise OperatorError("Give --callback a loopback URL with a port, such as http://127.0.0.1:8976/callback")
        try:
            super().__init__(("127.0.0.1", int(match[2])), _Handler)
        except OSError as error:
            raise OperatorError(f"Port {match[2]} can't be used ({error.strerror}); give --callback another") from None
        self.url = f"{match[1]}:{self.server_port}{match[3] or ''}"
        self._state = b""
        self._answers: queue.Queue[dict[str, str]] = queue.Queue()

    def wait(self, state: str, seconds: float) -> dict[str, str] | None:
        """The parameters with which the browser came back."""
        self._state = state.encode()
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        threading.Thread(target=self._read_pasted, daemon=True).start()
        try:
            return self._answers.get(timeout=seconds)
        except queue.Empty:
            return None
        finally:
            self.shutdown()

    def offer(self, address: str) -> bool:
        answer = dict(parse_qsl(address.strip().strip("\"'").partition("?")[2].partition("#")[0]))
        if fits := hmac.compare_digest(answer.get("state", "").encode(errors="replace"), self._state):
            self._answers.put(answer)
        return fits

    def _read_pasted(self) -> None:
        # Unbuffered, since Python can't exit while a thread waits in a buffered read of stdin.
        with suppress(OSError, ValueError), open(0, "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                if line.strip() and not self.offer(line.decode(errors="replace")):
                    click.echo("That isn't this login's answer. Paste the whole address, with its state=.", err=True)


class _Handler(BaseHTTPRequestHandler):
    server: Callback
    timeout = 10

    def do_GET(self) -> None:
        fits = self.server.offer(self.path)
        text = b"You can close this page, and return to the terminal." if fits else b"This isn't the awaited answer."
        self.send_response(200 if fits else 400)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(text)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, format: str, *args: object) -> None:
        """The request holds the code."""
