"""The real oidc-provider, for a TLS stand-in to forward to."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.support.agents import NODE, ROOT
from tests.support.instance import wait_for

ISSUER = "https://auth.test"


@contextmanager
def running_provider(**settings):
    """A client of it. It has no network, and listens on a Unix socket."""
    with tempfile.TemporaryDirectory() as folder:
        settings |= {"socket": f"{folder}/socket", "issuer": ISSUER}
        library = ROOT / ".tools/login/node_modules/oidc-provider/lib/index.js"
        command = [shutil.which("bwrap"), "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]
        command += [NODE / "bin/node", Path(__file__).with_suffix(".mjs"), library, json.dumps(settings)]
        with subprocess.Popen(command) as process:
            try:
                wait_for(lambda: os.path.exists(settings["socket"]) or process.poll() is not None, what="oidc-provider")
                transport, headers = httpx2.HTTPTransport(uds=settings["socket"]), {"X-Forwarded-Proto": "https"}
                with httpx2.Client(transport=transport, base_url="http://auth.test", headers=headers, timeout=60) as it:
                    yield it
            finally:
                process.kill()


def ask(provider, received):
    """The provider's answer to a request that the stand-in received."""
    provider.cookies.clear()
    return provider.request(received.method, received.target, headers=received.headers.items(), content=received.body)


def as_reply(answer):
    def write(handler):
        handler.send_response(answer.status_code)
        for name, value in answer.headers.multi_items():
            if name not in ("content-length", "transfer-encoding", "date"):
                handler.send_header(name, value)
        handler.send_header("Content-Length", str(len(answer.content)))
        handler.end_headers()
        handler.wfile.write(answer.content)

    return write
