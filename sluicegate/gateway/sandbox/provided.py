"""The files and variables by which a server's clients find the resolver and trust the CA."""

import base64
import hashlib
import json
import re
import socket
import ssl
import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import certifi

from sluicegate.gateway.sandbox.bubblewrap import HOME
from sluicegate.policy.models.containers import Container
from sluicegate.settings import Settings
from sluicegate.store import nss

_BUNDLE = "/run/sluicegate/ca.pem"
_JAVA_STORE = "/run/sluicegate/ca.jks"
_JAVA_OPTIONS = "JAVA_TOOL_OPTIONS"
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_BROWSERS = ("chromium", "chromium-browser", "opt/chrome", "opt/chrome_for_testing", "opt/edge")
_CA_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"),
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def ca_variables(path: str) -> dict[str, str]:
    return dict.fromkeys(_CA_VARIABLES, path)


def variables(mcp: Container, inherited: Mapping[str, str] | None = None) -> dict[str, str]:
    """With the server's own. Java would size its heap by the machine's memory, and collect no garbage in time."""
    own = {**(inherited or {}), **mcp.env}.get(_JAVA_OPTIONS, "")
    java = f"-Djavax.net.ssl.trustStore={_JAVA_STORE} -XX:MaxRAM={mcp.memory} {own}"
    return ca_variables(_BUNDLE) | mcp.env | {_JAVA_OPTIONS: java.strip()}


def files(settings: Settings | None) -> dict[str, bytes]:
    """With no instance there is no CA."""
    return {
        "/etc/hosts": f"127.0.0.1 localhost {socket.gethostname()}\n::1 localhost\n".encode(),
        "/etc/resolv.conf": b"nameserver 127.0.0.1\nsearch .\n",
        "/etc/nsswitch.conf": b"passwd: files\ngroup: files\nhosts: files dns\n",
        **_trust_files(
            _certificates(settings.state.public_ca.read_bytes()) if settings else [],
            settings.upstream_ca if settings else None,
        ),
    }


@contextmanager
def descriptor_of(content: bytes) -> Iterator[int]:
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()


def _trust_files(own: list[bytes], upstream_ca: Path | None) -> dict[str, bytes]:
    """With the upstreams' roots too, since TLS to a tcp destination ends at the real host."""
    roots = [upstream_ca, Path(ssl.get_default_verify_paths().cafile or certifi.where())]
    return _trusting(tuple(own), tuple(path.read_bytes() for path in roots if path))


@lru_cache(maxsize=2)
def _trusting(own: tuple[bytes, ...], roots: tuple[bytes, ...]) -> dict[str, bytes]:
    trusted = [*own, *(each for pem in roots for each in _certificates(pem))]
    bundle = "".join(map(ssl.DER_cert_to_PEM_cert, trusted)).encode()
    policy = json.dumps({"CACertificates": [base64.b64encode(each).decode() for each in own]}).encode()
    return {
        _BUNDLE: bundle,
        _JAVA_STORE: _java_store(trusted),
        f"{HOME}/.pki/nssdb/cert9.db": nss.trusting(own),
        **{path: bundle for path in _SYSTEM_BUNDLES if Path(path).exists()},
        **{f"/etc/{browser}/policies/managed/sluicegate.json": policy for browser in _BROWSERS},
    }


def _certificates(pem: bytes) -> list[bytes]:
    return [base64.b64decode(text) for text in _CERTIFICATE.findall(pem)]


def _java_store(certificates: list[bytes]) -> bytes:
    """The JKS format, which ends in a checksum that is keyed by Java's default password."""
    store = struct.pack("!III", 0xFEEDFEED, 2, len(certificates)) + b"".join(
        struct.pack("!IH8sQH5sI", 2, 8, b"%08d" % number, 0, 5, b"X.509", len(der)) + der
        for number, der in enumerate(certificates)
    )
    key = "changeit".encode("utf-16-be") + b"Mighty Aphrodite"
    return store + hashlib.sha1(key + store, usedforsecurity=False).digest()
