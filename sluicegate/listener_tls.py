"""TLS on the admin and gateway ports."""

import asyncio
import logging
import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

from cryptography import x509

from sluicegate.certificates import Authority
from sluicegate.endpoints import LOCAL_NAME
from sluicegate.errors import OperatorError
from sluicegate.settings import Settings

HANDSHAKES = 256
"""How many may be unfinished on one port. The oldest makes room."""
_HANDSHAKE_SECONDS = 10

logger = logging.getLogger(__name__)


class ListenerTls:
    """Serves the operator's certificate, and takes up a renewed one at the next handshake."""

    def __init__(self, certificate: Path, key: Path, authority: Authority) -> None:
        self._files = (certificate, key)
        self._versions = self._versions_now()
        self._current = _load(certificate, key)
        self.name = _name_in(certificate)
        self.context = authority.server_context([LOCAL_NAME])
        issue_locally = cast(Callable[..., None], self.context.sni_callback)

        def choose(connection: ssl.SSLSocket | ssl.SSLObject, name: str | None, context: ssl.SSLContext) -> None:
            if name == LOCAL_NAME:
                issue_locally(connection, name, context)
            else:
                connection.context = self._latest()

        self.context.sni_callback = choose

    @classmethod
    def of(cls, settings: Settings, authority: Authority) -> "ListenerTls | None":
        if settings.tls_cert is None:
            if settings.tls_key is not None:
                raise OperatorError("--tls-key needs the certificate too; give it with --tls-cert")
            return None
        return cls(settings.tls_cert, settings.tls_key or settings.tls_cert, authority)

    def _versions_now(self) -> list[tuple[int, int]] | None:
        with suppress(OSError):
            return [(status.st_ino, status.st_ctime_ns) for status in map(Path.stat, self._files)]
        return None

    def _latest(self) -> ssl.SSLContext:
        if (versions := self._versions_now()) != self._versions:
            self._versions = versions
            try:
                self._current = _load(*self._files)
            except OperatorError as error:
                logger.error("%s. The last good certificate is still served.", error)
        return self._current


def _load(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")  # With None, OpenSSL would ask at the terminal.
    except OSError as error:
        cause = error.strerror
        if isinstance(error, ssl.SSLError):
            mismatch = error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
            cause = "the key is another certificate's" if mismatch else "both have to be PEM, with no passphrase"
        raise OperatorError(f"--tls-cert {certificate} and --tls-key {key} can't be used: {cause}") from None
    return context


def _name_in(certificate: Path) -> str:
    """The first host that it is for."""
    try:
        leaf = x509.load_pem_x509_certificates(certificate.read_bytes())[0]
        names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        hosts = [*names.get_values_for_type(x509.DNSName), *map(str, names.get_values_for_type(x509.IPAddress))]
        return min(hosts, key=lambda host: "*" in host).replace("*", "sluicegate")
    except (ValueError, x509.ExtensionNotFound):
        raise OperatorError(f"{certificate} names no host, so clients refuse it; give it a subjectAltName") from None


class Handshake(asyncio.Protocol):
    """Stands in for a connection's protocol until TLS is up, so that clients which never finish can be counted."""

    def __init__(
        self,
        context: ssl.SSLContext,
        unfinished: dict[asyncio.Transport, asyncio.Task[None]],
        protocol: Callable[[], asyncio.Protocol],
    ) -> None:
        self._context = context
        self._unfinished = unfinished
        self._protocol = protocol
        self._early = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        plain = cast(asyncio.Transport, transport)
        plain.pause_reading()
        if len(self._unfinished) >= HANDSHAKES:
            oldest = next(iter(self._unfinished))
            self._unfinished.pop(oldest).cancel()
            oldest.abort()
        self._unfinished[plain] = asyncio.create_task(self._finish(plain))

    def data_received(self, data: bytes) -> None:
        """A request can arrive with the handshake's last message."""
        self._early += data

    async def _finish(self, plain: asyncio.Transport) -> None:
        try:
            secured = await asyncio.get_running_loop().start_tls(
                plain, self, self._context, server_side=True, ssl_handshake_timeout=_HANDSHAKE_SECONDS
            )
        except OSError:
            return
        finally:
            self._unfinished.pop(plain, None)
        if secured is None or secured.is_closing() or plain.is_closing():
            return
        protocol = self._protocol()
        secured.set_protocol(protocol)
        protocol.connection_made(secured)
        if self._early:
            protocol.data_received(self._early)
